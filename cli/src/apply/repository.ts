// The user's repository, as `apply` drives it: from its top, and through any index or work tree.
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { type GitOptions, git, gitIfAny } from '../clone/git.js';
import { someOf } from '../output/text.js';

/** From the top of the work tree, with one character for each byte, since a name need not be UTF-8. */
export type GitPath = string;

/** An index of Muster's own is one plain file, in which git takes nothing on trust. */
const PLAIN_INDEX = [
  'core.splitIndex=false',
  'core.sparseCheckout=false',
  'index.sparse=false',
  'core.untrackedCache=false',
  'core.ignoreStat=false',
  'core.safecrlf=false',
];

export const shown = (path: GitPath): string => Buffer.from(path, 'latin1').toString();

export const named = (paths: readonly GitPath[]): string => someOf(paths.map(shown));

export class Repository {
  private constructor(
    /** The top of the work tree. */
    readonly root: string,
    readonly gitFolder: string,
    private readonly scratch: string,
    private readonly env: Record<string, string>,
    private readonly settings: readonly string[],
  ) {}

  /** `scratch` is a folder for files that are soon thrown away. */
  static at(root: string, gitFolder: string, scratch: string): Repository {
    const env = { GIT_DIR: gitFolder, GIT_WORK_TREE: root };
    return new Repository(root, gitFolder, scratch, env, ['submodule.recurse=false']);
  }

  with({ env, settings = [] }: Pick<GitOptions, 'env' | 'settings'>): Repository {
    const { root, gitFolder, scratch } = this;
    return new Repository(root, gitFolder, scratch, { ...this.env, ...env }, [...this.settings, ...settings]);
  }

  /** A path that nothing has yet. */
  scratchPath(): string {
    return join(this.scratch, randomUUID());
  }

  /** With another index than the user's, and by default with the user's files. */
  aside(index = this.scratchPath(), root = this.root): Repository {
    const env = { ...this.env, GIT_INDEX_FILE: index, GIT_WORK_TREE: root };
    return new Repository(root, this.gitFolder, this.scratch, env, [...this.settings, ...PLAIN_INDEX]);
  }

  onDisk(path: GitPath): Buffer {
    return Buffer.concat([Buffer.from(`${this.root}/`), Buffer.from(path, 'latin1')]);
  }

  run(args: readonly string[], options?: Pick<GitOptions, 'input' | 'encoding'>): Promise<string> {
    return git(args, { ...this.place(), ...options });
  }

  /** Nothing if git answers no. */
  ask(...args: string[]): Promise<string | undefined> {
    return gitIfAny(args, this.place());
  }

  /** For a command with `-z`, whose input and output are records that may hold paths. */
  async records(args: readonly string[], input: readonly string[] = []): Promise<string[]> {
    const output = await this.run(args, { input: input.map((record) => `${record}\0`).join(''), encoding: 'latin1' });
    return output.split('\0').slice(0, -1);
  }

  treeOf(commit: string): Promise<string> {
    return this.run(['rev-parse', '--verify', `${commit}^{tree}`]);
  }

  private place(): GitOptions {
    return { cwd: this.root, env: this.env, settings: this.settings };
  }
}
