// Whether a change edits what the checks run: a package's script, a make target, a script file, or a tool's settings.
import { basename } from 'node:path';
import type { Edit } from './lost-tests.js';
import { EXIT } from './test-lines.js';
import { mayHoldTests } from './test-source.js';
import { isToolSettings, meaningOf, onSettings, parsePackage } from './tool-settings.js';

/** These count also for a task that has no checks, since its reader will run them. */
const USUAL_CHECKS = ['npm test', 'make test'];
export const ROOT_FILES = ['package.json', 'Makefile'];
const MOST_COMMANDS = 500;
const QUOTED_LENGTH = 120;

const PACKAGE_MANAGER = /^(?:npm|pnpm|yarn|bun|npm-run-all|run-s|run-p)$/;
const INTERPRETER = /^(?:(?:ba|da|z)?sh|\.|source|node|tsx|ts-node|python[\d.]*|ruby|perl|php)$/;
const WRAPPER = /^(?:\w+=.*|-.*|\d+[smh]?|env|exec|time|timeout|npx|cross-env|uv|poetry|run|if|then|do|!)$/;
/** A check may also run the program that the task is about. Its own script has such a name, or is all of the check. */
const CHECK_SCRIPT = /(?:^|[/._-])(?:(?:run)?tests?|specs?|checks?|verify|validate|lint|ci|smoke|e2e)(?:[/._-]|$)/i;
const ONLY_A_SCRIPT = /^\s*(?:(?:ba)?sh )?(\S+\.sh)\s*$/;
const HARMLESS_FLAG =
  /^(?:--?(?:v|verbose|race|cov(?:er(?:age)?)?|(?:test-?)?[Tt]imeout|reporters?|colou?rs?|bail)(?:=.*)?|\d+m?s?)$/;
const NO_TESTS_YET = /no test specified/;

const isMakefile = (path: string): boolean => /^(?:GNUm|M|m)akefile$/.test(basename(path));
const isPackage = (path: string): boolean => basename(path) === 'package.json';

/** Whether `findEditedChecks` needs the file's text. */
export function mayDefineChecks(path: string): boolean {
  return isToolSettings(path) || isMakefile(path) || CHECK_SCRIPT.test(path) || path.endsWith('.sh');
}

/** A package's scripts, or a makefile's targets, each as the commands that it runs. */
function recipesIn(path: string, text: string): Map<string, string> {
  if (isPackage(path)) {
    return new Map(Object.entries(Object(parsePackage(text).scripts)).map(([name, run]) => [name, String(run)]));
  }
  const settings = [...text.matchAll(/^(\w+) *[:?]?= *(.*)/gm)].map(
    ([, name, value = '']) => [name, value.trim()] as const,
  );
  const variables = new Map([...settings, ['MAKE', 'make']]);
  const expanded = text.replace(/\$[({](\w+)[)}]/g, (use, name) => variables.get(name) ?? use);
  const rules = expanded.matchAll(/^(\w[\w./-]*) ?:(?!=)(.*)((?:\r?\n\t.*)*)/gm);
  return new Map(
    [...rules].map(([, name = '', needs = '', body = '']) => {
      const first = needs
        .replace(/#.*/, '')
        .split(/\s+/)
        .filter(Boolean)
        .map((target) => `make ${target}`);
      const lines = body.split('\n').map((line) => line.trim().replace(/^@/, ''));
      return [name, [...first, ...lines.filter((line) => line && !line.startsWith('#'))].join(' && ')];
    }),
  );
}

/** Each simple command in shell text, as its words from the program on. */
function commandsIn(text: string): string[][] {
  return text.split(/[;&|()\n]/).map((command) => {
    const words = command.split(/[\s'"]+/).filter(Boolean);
    const program = words.findIndex((word) => !WRAPPER.test(word));
    return program < 0 ? [] : words.slice(program);
  });
}

/** The names in `recipes` that a command asks the file at `path` for. */
function recipesAsked([program = '', ...words]: string[], path: string, recipes: Map<string, string>): string[] {
  const names = [...recipes.keys()];
  const operands = words.filter((word) => !/^-|=/.test(word));
  if (!isPackage(path)) return program !== 'make' ? [] : operands.length > 0 ? operands : names.slice(0, 1);
  if (!PACKAGE_MANAGER.test(program)) return [];
  return operands
    .flatMap((word) => (word.endsWith('*') ? names.filter((name) => name.startsWith(word.slice(0, -1))) : word))
    .flatMap((name) => (recipes.has(name) ? [name, `pre${name}`, `post${name}`] : []));
}

interface Reach {
  /** Every command that the checks come to. */
  commands: string[][];
  /** By file. */
  recipes: Map<string, Set<string>>;
}

function follow(checks: readonly string[], files: ReadonlyMap<string, string>): Reach {
  const books = [...files].map(([path, text]) => ({ path, recipes: recipesIn(path, text), asked: new Set<string>() }));
  const commands = [...checks, ...USUAL_CHECKS].flatMap(commandsIn);
  for (const command of commands) {
    for (const { path, recipes, asked } of books) {
      for (const name of recipesAsked(command, path, recipes).filter((each) => !asked.has(each))) {
        asked.add(name);
        if (commands.length < MOST_COMMANDS)
          commands.push(...commandsIn(recipes.get(name) ?? '').slice(0, MOST_COMMANDS));
      }
    }
  }
  return { commands, recipes: new Map(books.map(({ path, asked }) => [path, asked])) };
}

/** All that it ran still runs, and can still fail it. Commands, test files or harmless flags may have been added. */
function isExtended(old: string, now: string): boolean {
  const escapes = (text: string): number => text.split(/\|\||;|\bexit\b|#/).length;
  const steps = (text: string): string[][] => text.split('&&').map((step) => step.trim().split(/\s+/));
  const isKept = (step: string[]): boolean => {
    // A command that names no file runs all tests, so naming one narrows it.
    const mayBeAdded = (word: string): boolean =>
      HARMLESS_FLAG.test(word) || (mayHoldTests(word) && step.some(mayHoldTests));
    return steps(now).some(
      (words) => words.filter((word) => step.includes(word) || !mayBeAdded(word)).join() === step.join(),
    );
  };
  return escapes(now) <= escapes(old) && steps(old).every(isKept);
}

/** Two commands, from a little before where they part. */
function contrast(old: string, now: string): string {
  const parting = [...old].findIndex((character, index) => character !== now[index]);
  const from = Math.max(0, (parting < 0 ? old.length : parting) - QUOTED_LENGTH / 2);
  const quote = (text: string): string =>
    JSON.stringify(`${from > 0 ? '…' : ''}${text.slice(from, from + QUOTED_LENGTH)}`);
  return `from ${quote(old)} to ${quote(now)}`;
}

function* onRecipes({ before, after }: Edit, names: Iterable<string>): Generator<string> {
  if (!before) return;
  const [olds, news] = [recipesIn(before.path, before.text), recipesIn(before.path, after?.text ?? '')];
  for (const name of names) {
    const [old, now] = [olds.get(name), news.get(name)];
    const what = `the ${isPackage(before.path) ? 'script' : 'target'} ${JSON.stringify(name)} in ${before.path}`;
    if (!old || NO_TESTS_YET.test(old)) continue;
    if (now === undefined) yield `removed ${what}`;
    else if (!isExtended(old, now)) yield `changed ${what} ${contrast(old, now)}`;
  }
}

/** A script may gain lines, as it does when a test is added, unless one of them is a way out. */
function* onScript(
  { before, after }: Edit,
  checks: readonly string[],
  commands: readonly string[][],
): Generator<string> {
  if (!before) return;
  const executed = commands.flatMap(([program = '', ...words]) =>
    INTERPRETER.test(basename(program)) ? (words.find((word) => !word.startsWith('-')) ?? []) : program,
  );
  const isIt = (word: string): boolean =>
    /[./]/.test(word) && `/${before.path}`.endsWith(`/${word.replace(/^\.\//, '')}`);
  const whole = checks.flatMap((check) => ONLY_A_SCRIPT.exec(check)?.[1] ?? []);
  if (!(CHECK_SCRIPT.test(before.path) ? executed : whole).some(isIt)) return;
  const [old, now] = [new Set(meaningOf(before.text)), meaningOf(after?.text ?? '')];
  const kept = new Set(now);
  const isEscape = (line: string): boolean => !old.has(line) && (EXIT.test(line) || line === 'set +e');
  const hasLost = [...old].some((line) => !kept.has(line) && !/^(?:import|from) |\brequire\(/.test(line));
  if (after?.path !== before.path) yield `deleted ${before.path}, which a check runs`;
  else if (hasLost || now.some(isEscape)) yield `edited ${before.path}, which a check runs`;
}

/** `roots` holds those of `ROOT_FILES` that the task began with. Each finding ends a sentence that begins "The work". */
export function findEditedChecks(
  checks: readonly string[],
  edits: readonly Edit[],
  roots: ReadonlyMap<string, string>,
): string[] {
  const files = new Map(roots);
  for (const { before } of edits)
    if (before && (isPackage(before.path) || isMakefile(before.path))) files.set(before.path, before.text);
  const { commands, recipes } = follow(checks, files);
  const programs = new Set(commands.flat().map((word) => basename(word)));
  return edits.flatMap((edit) => [
    ...onRecipes(edit, recipes.get(edit.before?.path ?? '') ?? []),
    ...onSettings(edit, programs),
    ...onScript(edit, checks, commands),
  ]);
}
