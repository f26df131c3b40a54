// The manual names only commands, flags, pages and headings that exist.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Command } from 'commander';
import { beforeAll, describe, expect, it } from 'vitest';
import { COMMANDS } from '../cli/src/command-table.js';

const PAGES = ['README.md', ...readdirSync('docs').flatMap((name) => (name.endsWith('.md') ? `docs/${name}` : []))];
const CODE_BLOCK = /^ *```.*\n([\s\S]*?)^ *```/gm;

const program = new Command();
const read = (page: string) => readFileSync(page, 'utf8');

/** As GitHub makes them. */
function anchorsOf(page: string) {
  const headings = read(page)
    .replace(CODE_BLOCK, '')
    .matchAll(/^#+ (.*)/gm);
  return [...headings].map(([, text]) =>
    text
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );
}

function brokenLinks(page: string) {
  const links = [...read(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)];
  return links.flatMap(([link, path, anchor]) => {
    const target = path ? join(dirname(page), path) : page;
    return existsSync(target) && (!anchor || anchorsOf(target).includes(anchor)) ? [] : link;
  });
}

/** The words after `muster` in each line of a code block and each span of code, up to the task's own command. */
function commandsIn(page: string) {
  const text = read(page);
  const lines = [...text.matchAll(CODE_BLOCK)].flatMap(([, block]) => block.replaceAll('\\\n', '').split('\n'));
  const spans = [...text.replace(CODE_BLOCK, '').matchAll(/`([^`]+)`/g)].map(([, span]) => span);
  return [...lines, ...spans].flatMap((line) => {
    const [, rest] = /(?:^\s*(?:\$ )?(?:\w+=\S+ )*|-- )muster ([a-z].*)/.exec(line) ?? [];
    return rest
      ? [
          rest
            .replace(/"[^"]*"|'[^']*'/g, 'TEXT')
            .split(/ (?:--|#|\||>|&&) /)[0]
            .trim()
            .split(/\s+/),
        ]
      : [];
  });
}

function unknownWords([name, ...words]: string[]) {
  const below = (parent: Command | undefined, word: string) => parent?.commands.find((each) => each.name() === word);
  const first = below(program, name);
  const command = first?.commands.length && words.length > 0 ? below(first, words[0]) : first;
  if (!command) return [[name, ...words].join(' ')];
  const known = ['--help', ...command.options.flatMap(({ long, short }) => [long, short])];
  return words.filter((word) => /^--?[a-z]/.test(word) && !known.includes(word)).map((flag) => `${name} ${flag}`);
}

beforeAll(async () => {
  for (const { name, load } of COMMANDS) (await load()).define(program.command(name));
}, 60_000);

describe.each(PAGES)('%s', (page) => {
  it('has no broken link', () => expect(brokenLinks(page)).toEqual([]));
  it('names no unknown command or flag', () => expect(commandsIn(page).flatMap(unknownWords)).toEqual([]));
});

it('finds the commands of the guide, and would notice a wrong one', () => {
  expect(commandsIn('docs/guide.md')).toContainEqual(['budget', '--batch', 'friday', '60']);
  expect([['lnad'], ['token', 'list'], ['land', '--to', 'main']].flatMap(unknownWords)).toHaveLength(3);
});

it('lists every page in its index', () => {
  const unlisted = PAGES.filter(
    (page) => !`(README.md)${read('docs/README.md')}`.includes(`(${page.replace('docs/', '')})`),
  );
  expect(unlisted).toEqual([]);
});
