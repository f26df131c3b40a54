/** @module-tag slow */
import { beforeAll, describe, expect, it } from 'vitest';
import { LIMITS } from '../../shared/src/limits.js';
import { describeSandbox, startHub, startSidecar, type TestHub } from '../support/index.js';

const AWKWARD = `it's "$(echo ran)" \`echo ran\` $HOME *; exit 3\n\\n é\n`;
/** Prints its arguments, and then its standard input. */
const ECHO = ['sh', '-c', 'printf "<%s>" "$@"; cat', 'sh'];
const RUNNERS = {
  plain: { command: ECHO },
  argument: { command: ECHO, args: ['--message'], prompt_as: 'argument' },
  dashes: { command: [...ECHO, '--'], prompt_as: 'argument' },
  text: { command: 'printf "<%s>" "$1" | cat; # a comment', prompt_as: 'argument' },
  file: { command: ['cat', '-'], prompt_as: 'file' },
  default: { prompt_as: 'file' },
  missing: { command: 'no-such-agent "$1"', prompt_as: 'argument' },
};

function behaves(sandbox: boolean) {
  let hub: TestHub;
  beforeAll(async () => {
    hub = await startHub();
    await startSidecar(hub, { runners: RUNNERS, wake_command: 'cat "$1"', sandbox });
  });

  it.each([
    ['plain', AWKWARD, `<>${AWKWARD}`],
    ['argument', AWKWARD, `<--message><${AWKWARD}>`],
    ['text', AWKWARD, `<${AWKWARD}>`],
    ['file', `-\0${AWKWARD}`, `-\0${AWKWARD}`],
    ['default', AWKWARD, AWKWARD],
    ['argument', '--help', '<--message>< --help>'],
    ['text', '--help', '< --help>'],
    ['dashes', '--help', '<--><--help>'],
  ])('gives the runner %s the prompt %j', async (runner, prompt, output) => {
    expect(await hub.run({ runner, prompt })).toMatchObject({ status: 'completed', result: { output } });
  });

  it('takes an argument up to the limit, and a file past it', async () => {
    const prompt = 'x'.repeat(LIMITS.argumentBytes);
    expect((await hub.run({ runner: 'text', prompt })).result.output).toBe(`<${prompt}>`);
    expect((await hub.run({ runner: 'file', prompt: `${prompt}y` })).result.output).toBe(`${prompt}y`);
  });

  it.each([
    ['é'.repeat(65_536), 'prompt_too_long', /131072 bytes.*prompt_as: file/],
    ['a\0b', 'invalid_task', /NUL.*prompt_as: file/],
  ])('fails once for a prompt that no argument can hold (%#)', async (prompt, code, message) => {
    expect(await hub.run({ runner: 'argument', prompt })).toMatchObject({
      status: 'failed',
      assignment_generation: 1,
      failure: { code, message: expect.stringMatching(message) },
    });
  });

  it.each(['text', 'file'])('gives the runner %s the output of a failed check', async (runner) => {
    const verify = [`printf 'bro\\0ken'; test "$MUSTER_ITERATION" = 2`];
    const { status, result } = await hub.run({ runner, prompt: 'Mend it.', verify });
    expect([status, result.iterations]).toEqual(['completed', 2]);
    expect(result.output).toMatch(/Mend it\.\n\nThese checks failed.*\nbro.ken\n/s);
  });

  it('does not try again when the output of a check takes the prompt past the limit', async () => {
    const prompt = 'x'.repeat(LIMITS.argumentBytes - 10);
    const { failure, assignment_generation } = await hub.run({ runner: 'text', prompt, verify: ['false'] });
    expect([failure.code, assignment_generation]).toEqual(['prompt_too_long', 1]);
    expect(failure.message).toContain('the output of checks');
  });

  it('still tells a missing program from one that failed', async () => {
    expect((await hub.run({ runner: 'missing', prompt: 'Go.' })).failure.code).toBe('wake_failed');
  });
}

describe('with no sandbox', () => behaves(false));
describeSandbox('in a sandbox', () => behaves(true));
