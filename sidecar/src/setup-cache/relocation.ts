// Without a sandbox each attempt's checkout has another path, and some files hold theirs: a Python environment's
// scripts, its settings and its editable installs. The paths differ only in the attempt's name, which reads the same
// in a script, in JSON and in a URL, so that name is what gets replaced.
import { z } from 'zod';
import { shellQuote } from '../../../shared/src/shell.js';
import { plainPath } from './areas.js';
import type { Helpers } from './helpers.js';

const MOST_FILES = 5_000;

export const relocationSchema = z.object({ name: z.string(), texts: z.array(z.string()), links: z.array(z.string()) });
/** The text files and the links that hold an attempt's `name`. */
export type Relocation = z.infer<typeof relocationSchema>;

/** Throws if `paths` cannot be moved to another checkout. */
export async function planRelocation(helpers: Helpers, name: string, paths: readonly string[]): Promise<Relocation> {
  const does = "find the files that hold the checkout's path";
  const holding = (flags: string, among: readonly string[]): Promise<string[]> =>
    helpers.names({ does, text: `grep -lF --null ${flags} -e "$@" || [ $? = 1 ]`, args: [name, '--', ...among] });
  // Python corrects the path in a compiled file when it loads one.
  const files = await holding("-r -D skip --exclude='*.pyc'", paths);
  const links = await helpers.names({
    does,
    text: 'find "$@"',
    args: [...paths, '-type', 'l', '-lname', `*${name}*`, '-print0'],
  });
  if (files.length + links.length > MOST_FILES)
    throw new Error(`more than ${MOST_FILES} files hold the checkout's path, which only a sandbox keeps the same`);
  const texts = files.length > 0 ? await holding('-I', files) : [];
  const binary = files.find((file) => !texts.includes(file));
  if (binary)
    throw new Error(
      `${plainPath(binary)} is not text and holds the checkout's path, which only a sandbox keeps the same`,
    );
  return { name, texts, links };
}

/** Lines for `sh`, to run in the folder into which the files were unpacked. */
export function relocationScript({ name, texts, links }: Relocation, newName: string): string {
  const edit = shellQuote(`s/${name.replaceAll('.', '\\.')}/${newName}/g`);
  const lines = links.map(shellQuote).map((link) => `ln -sfn "$(readlink ${link} | sed ${edit})" ${link}`);
  if (texts.length === 0) return lines.join('\n');
  // The edit may leave a module's size and second as they were, and Python would then trust what it had compiled.
  const compiled = texts.flatMap((file) => {
    const [, folder, module] = /^(.*)\/([^/]+)\.py$/.exec(file) ?? [];
    return module ? `${shellQuote(`${folder}/__pycache__/${module}`)}.*.pyc` : [];
  });
  // Only with a suffix does `sed -i` mean the same on every system.
  const copies = texts.map((file) => shellQuote(`${file}.unmoved`));
  return [
    ...lines,
    `sed -i.unmoved ${edit} ${texts.map(shellQuote).join(' ')}`,
    `rm -f ${[...copies, ...compiled].join(' ')}`,
  ].join('\n');
}
