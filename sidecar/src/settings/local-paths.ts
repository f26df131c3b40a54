import { statSync } from 'node:fs';
import { isAbsolute, resolve } from 'node:path';
import { expandHome } from '../../../shared/src/node/paths.js';
import { shellQuote } from '../../../shared/src/shell.js';
import type { Command } from '../../../shared/src/task-spec.js';

const RELATIVE = /^\.\.?\//;

function isFile(path: string): boolean {
  try {
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/**
 * Makes a leading `./` mean `folder`, wherever the command runs. A later word is changed only if it names a file there,
 * as in `node ./review.js`; `go test ./...` means the task's folder.
 */
export function anchorCommand(command: Command, folder: string): Command {
  const isLocal = (word: string, first: boolean): boolean =>
    RELATIVE.test(word) && (first || isFile(resolve(folder, word)));
  if (typeof command !== 'string') {
    return command.map((word, index) => {
      if (isLocal(word, index === 0)) return resolve(folder, word);
      return index === 0 ? expandHome(word) : word;
    });
  }
  // Further into shell text, a word may be quoted or follow a `cd`.
  return command.replace(/^(\s*(?:[\w/.-]+ +)??)(\.\.?\/[^\s;|&<>]*)/, (whole, before: string, word: string) =>
    isLocal(word, before.trim() === '') ? `${before}${shellQuote(folder)}/${word.replace(/^\.\//, '')}` : whole,
  );
}

/** The program of a command, and the script that it is given next, where those are whole paths. */
export function filesNamedBy(command: Command): string[] {
  const unquoted = (text: string): string[] =>
    (text.match(/(?:'[^']*'|"[^"]*"|[^\s'";|&<>])+/g) ?? []).map((word) => expandHome(word.replace(/['"]/g, '')));
  const words = typeof command === 'string' ? unquoted(command) : command;
  return words.slice(0, 2).filter((word) => isAbsolute(word) && isFile(word));
}
