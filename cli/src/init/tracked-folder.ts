// A repository as git's index has it. What is only on this disk would not be in a task's checkout.
import { posix } from 'node:path';
import { messageOf, UserError } from '../../../shared/src/problem.js';
import { git } from '../clone/git.js';

const MODES = { executable: '100755', link: '120000', submodule: '160000' };
/** A byte order mark, and the zero bytes that UTF-16 puts between ASCII characters. */
const NOT_TEXT = /^[\uFEFF\uFFFD]+|\0/g;

type Index = Map<string, { mode: string; id: string }>;

export class TrackedFolder {
  private constructor(
    private readonly root: string,
    private readonly index: Index,
    /** From the repository's root, for which it is empty. */
    readonly path: string,
    /** At any depth, and from this folder. */
    readonly files: readonly string[],
  ) {}

  static async open(root: string): Promise<TrackedFolder> {
    const listing = await git(['ls-files', '--stage', '-z'], { cwd: root });
    const entries = listing.matchAll(/(\d+) (\w+) \d\t([^\0]+)\0/g);
    const index: Index = new Map([...entries].map(([, mode = '', id = '', path = '']) => [path, { mode, id }]));
    return new TrackedFolder(root, index, '', [...index.keys()]);
  }

  folder(name: string): TrackedFolder {
    const files = this.files.filter((file) => file.startsWith(`${name}/`)).map((file) => file.slice(name.length + 1));
    return new TrackedFolder(this.root, this.index, this.pathOf(name), files);
  }

  pathOf(name: string): string {
    return posix.join(this.path, name);
  }

  has(name: string): boolean {
    return this.index.has(this.pathOf(name));
  }

  hasMatch(pattern: RegExp): boolean {
    return this.files.some((file) => pattern.test(file));
  }

  is(kind: keyof typeof MODES, name: string): boolean {
    return this.index.get(this.pathOf(name))?.mode === MODES[kind];
  }

  /** With plain line ends, and empty if there is no such file. One link is followed, among the tracked files. */
  async text(name: string): Promise<string> {
    const target = this.is('link', name) ? posix.join(posix.dirname(name), await this.blob(name)) : name;
    return (await this.blob(target)).replace(NOT_TEXT, '').replace(/\r\n?/g, '\n');
  }

  async parsed(name: string, format: string, parse: (text: string) => unknown): Promise<unknown> {
    const text = await this.text(name);
    try {
      return parse(text);
    } catch (error) {
      throw new UserError(`${this.pathOf(name)} is not valid ${format} (${messageOf(error).split('\n')[0]})`);
    }
  }

  private async blob(name: string): Promise<string> {
    const entry = this.index.get(this.pathOf(name));
    return entry && !this.is('submodule', name) ? git(['cat-file', 'blob', entry.id], { cwd: this.root }) : '';
  }
}
