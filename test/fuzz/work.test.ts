import { execFileSync } from 'node:child_process';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { parsePatch } from '../../shared/client/patch.js';
import { shellQuote } from '../../shared/src/shell.js';
import { stoppingAtFailure } from '../../sidecar/src/execution/stop-at-failure.js';
import { readSections } from '../../sidecar/src/judging/test-source.js';
import { judgeEdits } from '../../sidecar/src/judging/weakening.js';
import { Masker } from '../../sidecar/src/output/masker.js';
import { countChanges } from '../../sidecar/src/workspace/count-changes.js';
import { Git } from '../../sidecar/src/workspace/git.js';
import { findSecret } from '../../sidecar/src/workspace/secret-scan.js';
import { parseRawDiff, patchCommand } from '../../sidecar/src/workspace/trees.js';
import { cleanEnv, tempDir } from '../support/index.js';
import { openBench } from '../work/bench.js';
import { anyText, fuzz, soup } from './fuzz.js';

describe("git's account of a change", { tags: ['slow'] }, () => {
  const path = soup([...'ab "\\\t\n\x07\b\f\v\x7fé😀\ufeff', ' b', ' -> '], 5).map((name) => `f${name}`);
  const line = fc.constantFrom(
    'a',
    'b',
    '',
    '-- a/x',
    '++ b/x',
    '@@ -1 +1 @@',
    'diff --git a/x b/x',
    '\\ x',
    'a\r',
    '😀',
  );
  const content = fc.tuple(fc.array(line), fc.constantFrom('', '\n')).map(([lines, end]) => lines.join('\n') + end);
  const files = fc.uniqueArray(fc.tuple(path, fc.option(content), fc.option(content)), { selector: ([name]) => name });

  /** `store` makes the commits `refs/before` and `refs/after`, and returns their files. */
  function openRepository() {
    const [cwd, env] = [tempDir(), cleanEnv()];
    const git = (args: string[], input?: string) => execFileSync('git', args, { cwd, env, input, encoding: 'utf8' });
    git(['init', '--quiet', '--bare']);
    const octal = (byte: number) => `\\${byte.toString(8).padStart(3, '0')}`;
    const entry = ([name, text]: [string, string]) =>
      `M 644 inline "${[...Buffer.from(name)].map(octal).join('')}"\ndata ${Buffer.byteLength(text)}\n${text}\n`;
    const commit = (ref: string, tree: Map<string, string>, from = '') =>
      `commit refs/${ref}\ncommitter T <t@localhost> 0 +0000\ndata 0\n${from}deleteall\n${[...tree].map(entry).join('')}\n`;
    const store = (given: (string | null)[][]) => {
      const [before, after] = [1, 2].map(
        (side) => new Map(given.filter((file) => file[side] !== null).map((file) => [file[0], file[side]])),
      );
      git(
        ['fast-import', '--quiet', '--force'],
        commit('before', before) + commit('after', after, 'from refs/before\n'),
      );
      return [before, after];
    };
    return { git, store, sidecarGit: new Git(openBench().access, cwd) };
  }

  it('gives the path of a file whose name has a rare escape', () => {
    const name = String.raw`f\a\b\f\v\357\273\277`;
    expect(parsePatch(`diff --git "a/${name}" "b/${name}"`)[0].path).toBe('f\x07\b\f\v\ufeff');
  });

  it('shows a secret wherever a commit adds it, among lines that look like a diff', () => {
    const { store, sidecarGit } = openRepository();
    return fuzz(8, [files, path, content, fc.nat(), fc.boolean()], async (given, name, text, place, isInName) => {
      const hide = (within: string) => [...within].toSpliced(place % (within.length + 1), 0, 'S3CRET').join('');
      const find = () => findSecret(sidecarGit, new Masker(['S3CRET']), ['refs/before..refs/after']);
      store([...given, ['old', 'S3CRET\n', null]]);
      expect(await find()).toBeUndefined();
      store([...given, isInName ? [`g${hide(name)}`, null, text] : [`g${name}`, text, hide(text)]]);
      expect(await find()).toBeDefined();
    });
  });

  it('is read as git counts it, and each line is at its number', () => {
    const { git, store, sidecarGit } = openRepository();
    return fuzz(8, [files], async (given) => {
      const [before, after] = store(given);
      const parsed = parsePatch(git(patchCommand('refs/before', 'refs/after')));
      const records = (...flags: string[]) => git(['diff-tree', '-r', '-z', ...flags, 'refs/before', 'refs/after']);
      const counted = parsed.map(({ added, removed, path, renamedFrom }) => {
        return `${added}\t${removed}\t${renamedFrom === undefined ? '' : `\0${renamedFrom}\0`}${path}\0`;
      });
      expect(counted.join('')).toBe(records('--numstat', '--find-renames'));
      const sum = (field: 'added' | 'removed') => parsed.reduce((total, file) => total + file[field], 0);
      expect(await countChanges(sidecarGit, 'refs/before', 'refs/after')).toEqual({
        files: parsed.length,
        insertions: sum('added'),
        deletions: sum('removed'),
        paths: parsed.map((file) => file.path),
      });
      for (const { path, renamedFrom = path, lines } of parsed) {
        for (const { text, oldNumber, newNumber } of lines) {
          if (oldNumber) expect(before.get(renamedFrom).split('\n')[oldNumber - 1]).toBe(text);
          if (newNumber) expect(after.get(path).split('\n')[newNumber - 1]).toBe(text);
        }
      }
      const changed = given.filter(([, was, now]) => was !== now).map(([name]) => name);
      const differences = parseRawDiff(records().split('\0').slice(0, -1));
      expect(differences.map((each) => each.path).sort()).toEqual(changed.sort());
    });
  });
});

describe('the judge of tests', () => {
  const pieces = [
    ...'\n\n\n\n\t(){}[]\'"`\\#:;=',
    ...[
      '  ',
      'it(',
      "it('a', () => {",
      'it.skip(',
      'it.only(',
      'def test_a():',
      '@Test',
      'void a()',
      'class A:',
      'expect(a)',
    ],
    ...[
      'assert a',
      'return',
      'exit 0',
      '/*',
      '*/',
      '// ',
      '"""',
      '});',
      'test: ',
      'make ',
      '$(A)',
      'A = ',
      ' && ',
      '[pytest]',
    ],
  ];
  const paths = ['a.test.ts', 'test_a.py', 'ATest.java', 'a.rs', 'test.sh', 'Makefile', 'package.json', 'pytest.ini'];
  const file = fc.record({ path: fc.constantFrom(...paths), text: soup(pieces, 40) });
  const judge = (before, after) => judgeEdits(['make test', 'sh test.sh', 'pytest'], [{ before, after }], new Map());

  it('finds nothing in a file that is new or unchanged, and gives sentences for any other', () =>
    fuzz(200, [file, soup(pieces, 40)], (before, text) => {
      expect(judge(before, before)).toEqual([]);
      expect(judge(undefined, before).filter((finding) => !/only some|settings of/.test(finding))).toEqual([]);
      for (const finding of judge(before, { ...before, text })) expect(finding).toContain(before.path);
    }));

  it('reads a title of many backslashes that is never closed', () => {
    expect(readSections('a.test.ts', `it('${'\\d'.repeat(300)}', () => {});`)).toHaveLength(2);
  });
});

describe('the shell', () => {
  const sh = (script: string) =>
    execFileSync('sh', ['-c', script], { encoding: 'utf8', stdio: 'pipe', env: { PATH: '/bin:/usr/bin' } });

  it('reads a quoted word back as it was', () =>
    fuzz(
      10,
      [
        fc.array(
          anyText.map((text) => text.replaceAll('\0', '')),
          { minLength: 20 },
        ),
      ],
      (words) => {
        expect(
          sh(`printf '%s\\0' ${words.map(shellQuote).join(' ')}`)
            .split('\0')
            .slice(0, -1),
        ).toEqual(words);
      },
    ));

  it('prints the same for a script that does not fail, once that is made to stop at a failure', () => {
    const { list } = fc.letrec<{ list: string; command: string }>((tie) => ({
      list: fc.array(tie('command'), { minLength: 1, maxLength: 3 }).map((commands) => commands.join('\n')),
      command: fc.oneof(
        { maxDepth: 3 },
        fc.constantFrom(
          ...[
            'echo a',
            'true && echo b',
            'true &&\necho c',
            "echo 'd &&\ne'",
            'echo "f\\" &&\ng"',
            '! false',
            'echo h # &&',
          ],
          ...[
            'true && echo \\\ni',
            'true && echo j |\n\ncat',
            'true && echo $(echo k\n)',
            'true && echo then',
            'true && echo $((1 +\n2))',
          ],
        ),
        fc
          .tuple(fc.nat(5), tie('list'))
          .map(
            ([form, body]) =>
              [
                `if true && true\nthen\n${body}\nfi`,
                `true && for x in 1\ndo\n${body}\ndone`,
                `true && case a in\na)\n${body}\n;;\nesac`,
                `true && {\n${body}\n}`,
                `true && (\n${body}\n)`,
                `f()\n{\n${body}\n}`,
              ][form],
          ),
      ),
    }));
    return fuzz(30, [list], (script) => expect(sh(stoppingAtFailure(script) as string)).toBe(sh(script)));
  });
});
