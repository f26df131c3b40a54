/** @module-tag slow */
// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are the placeholders of a task
import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync } from 'node:fs';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { expandBatch } from '../../shared/src/matrix/expand.js';
import { tempDir } from '../support/index.js';

const V = '${{ matrix.v }}';
const VALUES = [
  '$(touch ran)',
  '`touch ran`',
  "'; touch ran; '",
  '"; touch ran; "',
  `it's "a" b\\`,
  'a\ntouch ran\nEOF\n)',
  '* $HOME ~ {a,b} #',
  '',
];

function commandsOf(command: string | string[], values: string[]) {
  return expandBatch({ tasks: [{ command, matrix: { v: values } }] }).batch.tasks.map((task) => task.command);
}

describe.each(['/bin/sh', '/bin/bash'].filter(existsSync))('with %s', (shell) => {
  function run(command, cwd: string) {
    const [program, ...args] = typeof command === 'string' ? [shell, '-c', command] : command;
    return spawnSync(program, args, { cwd, encoding: 'utf8', input: '' }).stdout;
  }

  it.each(
    [
      `printf '<%s>' ${V}`,
      `printf '<%s>' "${V}"`,
      `printf '<%s>' '${V}'`,
      `printf '<%s>' "$NOT_SET${V}\${NOT_SET}"`,
      `printf %s "$(printf '<%s>' ${V})"`,
      `printf %s "$( (printf '<%s>' "${V}") )"`,
      `# it's a comment\nprintf '<%s>' \\\n  ${V}`,
      `: \\' "'" '"' a#b $(:)#'\n'; printf '<%s>' ${V}`,
      `case a in a) printf '<%s>' ${V};; esac`,
      `value=${V}\ncat <<EOF\n<$value>\nEOF`,
      ['printf', '<%s>', V],
      [shell, '-ec', `printf '<%s>' ${V}`],
      ['bash', '--noprofile', '-O', 'extglob', '-Eeuc', `printf '<%s>' "${V}"`],
      `echo | grep -c x >/dev/null; printf '<%s>' ${V}`,
      [shell, '-c', `printf '<%s>' "$1"`, 'sh', V],
    ].map((command) => [command]),
  )('a value is one argument, and runs nothing: %j', (command) => {
    const cwd = tempDir();
    expect(commandsOf(command, VALUES).map((each) => run(each, cwd).trimEnd())).toEqual(
      VALUES.map((value) => `<${value}>`),
    );
    expect(readdirSync(cwd)).toEqual([]);
  });

  it('no mix of quotes, brackets and comments lets a value run', () => {
    const cwd = tempDir();
    const piece = fc.constantFrom(
      V,
      V,
      ' ',
      ' ',
      '"',
      "'",
      '$(: ',
      '(: ',
      ')',
      '\\',
      '\n: ',
      '#',
      '$',
      '${x}',
      '; : ',
      'x',
    );
    const value = `$(touch ran)'$(touch ran)"$(touch ran)\n$(touch ran)`;
    let accepted = 0;
    for (const pieces of fc.sample(fc.array(piece, { minLength: 2, maxLength: 9, size: 'max' }), {
      seed: 1,
      numRuns: 600,
    })) {
      let commands: unknown[] = [];
      try {
        commands = commandsOf(`: ${pieces.join('')}`, [value]);
      } catch (error) {
        expect(error.message).toMatch(/cannot be quoted safely|is never used/);
      }
      for (const command of commands) run(command, cwd);
      accepted += commands.length;
      expect(readdirSync(cwd), pieces.join('')).toEqual([]);
    }
    expect(accepted).toBeGreaterThan(200);
  });
});

it.each([
  [`cat <<EOF\n${V}\nEOF`, 'a here-document'],
  [`echo \`echo ${V}\``, 'backquotes'],
  [`echo $((${V} + 1))`, 'arithmetic'],
  [`echo "\${X:-${V}}"`, 'an expansion in braces'],
  [`echo $'${V}'`, 'quoting'],
  [`echo \\${V}`, 'a backslash'],
  [`echo # ${V}`, 'a comment'],
  [`echo "$(case a in a) echo "${V}";; esac)"`, '"case"'],
  [`eval "echo ${V}"`, 'eval'],
  [`X="a" eval echo ${V}`, 'eval'],
  [`timeout 5 /usr/bin/ssh host ls ${V}`, 'ssh'],
  ...[
    'env bash -lc',
    'bash -Eeuc',
    'bash --noprofile --norc -e -o pipefail -c',
    'bash \\\n-c',
    'bash $(: a; :) 2>&1 "-c"',
    '"bash" -c',
    '${SHELL:-sh} -c',
    '$0 -c',
    'flock lock -c',
  ].map((start) => [`${start} "echo ${V}"`, 'sh -c']),
])('takes only plain words in %j', (command, place) => {
  expect(() => commandsOf(command, ['20', 'a b'])).toThrow(new RegExp(`${place}.*"a b" cannot be quoted.*value=`));
  expect(commandsOf(command, ['20'])).toEqual([command.replace(V, '20')]);
});

it.each([
  [['flock', 'lock', '-c', `echo ${V}`]],
  [['sudo', '/bin/su', 'me', `--command=echo ${V}`]],
  [['script', '-qec', `echo ${V}`]],
  [['ssh', 'host', 'ls', V]],
  [['watch', `echo ${V}`]],
  [['ssh', 'host', 'sh', '-c', `echo ${V}`]],
])('takes only plain words in the list %j', (command) => {
  expect(() => commandsOf(command, ['20', 'a b'])).toThrow(/another shell reads, where "a b" cannot be quoted/);
  expect(commandsOf(command, ['20'])[0].at(-1)).toContain('20');
});

it('takes any value in a list whose lock is held around a program or a known shell', () => {
  expect(commandsOf(['flock', 'lock', 'echo', V], ['a b'])).toEqual([['flock', 'lock', 'echo', 'a b']]);
  expect(commandsOf(['flock', 'lock', 'sh', '-c', `echo ${V}`], ['a b'])[0].at(-1)).toBe("echo 'a b'");
});

it('quotes in setup and verify too, and not in a cache', () => {
  const task = { prompt: V, setup: [{ run: `a ${V}`, cache: { paths: [V], key: [] } }], verify: [`b ${V}`, ['c', V]] };
  expect(expandBatch({ tasks: [{ ...task, matrix: { v: ['x y'] } }] }).batch.tasks[0]).toMatchObject({
    prompt: 'x y',
    setup: [{ run: "a 'x y'", cache: { paths: ['x y'] } }],
    verify: ["b 'x y'", ['c', 'x y']],
  });
});

it('finds the script of a shell that is a value itself, and none among the arguments of a script', () => {
  const matrix = { shell: ['bash'], v: ['a b'] };
  const [cell] = expandBatch({ tasks: [{ command: ['/bin/${{ matrix.shell }}', '-c', `echo ${V}`], matrix }] }).batch
    .tasks;
  expect(cell.command).toEqual(['/bin/bash', '-c', "echo 'a b'"]);
  expect(commandsOf(['bash', 'script.sh', '-c', V], ['a b'])).toEqual([['bash', 'script.sh', '-c', 'a b']]);
});
