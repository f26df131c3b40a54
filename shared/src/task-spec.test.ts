import { expect, it } from 'vitest';
import { planBatch } from './batch-plan.js';
import { summarizeErrors } from './problem.js';
import { isLocalRepo } from './repository.js';
import { checkTask, withDefaults } from './task-rules.js';
import { taskInputSchema } from './task-spec.js';
import { check } from './validation.js';

function complaint(input: unknown) {
  const { value, errors } = check(taskInputSchema, input);
  return summarizeErrors(errors ?? checkTask(value));
}

it.each([
  [{}, 'at least one of "command", "prompt" and "runner"'],
  [{ comand: 'x' }, 'unknown field "comand"; did you mean "command"?'],
  [{ command: 'x', retries: 1 }, 'did you mean "max_retries"?'],
  [{ command: 'x', timeout: 30 }, 'timeout: 30 has no unit'],
  [{ command: 'x', timeout: 'soon' }, 'timeout: must be a duration'],
  [{ command: 'x', timeout: '0s' }, 'timeout: must be longer than zero'],
  [{ command: true }, 'put true, false and numbers in quotes'],
  [{ command: ['sleep', 1] }, 'command[1]: must be text, not 1; put it in quotes'],
  [{ command: 'a\0b' }, 'NUL'],
  [{ command: ['echo', 'x'.repeat(131_072)] }, 'command[1]: is past the limit of 131071 bytes'],
  [{ command: 'x', runner: 'claude' }, 'for the shell runner alone'],
  [{ command: 'x', labels: { n: 1 } }, 'labels.n: must be text'],
  [JSON.parse('{"command":"x","labels":{"__proto__":"a"}}'), '__proto__'],
  [{ command: 'x', env: { 'A=B': '' } }, 'not a valid variable name'],
  [{ prompt: 'é'.repeat(2 ** 19 + 1) }, 'prompt: is past the limit of 1 MiB'],
  [{ prompt: 'x', policy: { silence: '1s' } }, 'did you mean "silence_timeout"?'],
  [{ prompt: 'x', workspace: { repo: '--upload-pack=x' } }, 'workspace.repo: must not begin with "-"'],
  [{ prompt: 'x', artifacts: ['../x'] }, 'must stay inside'],
  [{ prompt: 'x', delay: '1s', run_at: '2030-01-01T00:00:00Z' }, 'together with "run_at"'],
])('words its refusal (%#)', (input, expected) => expect(complaint(input)).toContain(expected));

it.each([
  ['https://example.com/a.git', false],
  ['git@example.com:a/b.git', false],
  ['ssh://git@example.com/a', false],
  ['/srv/a', true],
  ['../a', true],
  ['a/b:c', true],
  ['file:///srv/a', true],
  ['ext::sh -c x', true],
  ['ssh://-oProxyCommand=x/a', true],
])('knows whether %s needs allow_commands', (repo, local) => expect(isLocalRepo(repo)).toBe(local));

it('drops a default that the task rules out, and merges labels', () => {
  const defaults = { runner: 'claude', model: 'm', delay: '1m', labels: { a: '1', b: '1' } };
  const task = { command: 'true', run_at: '2030-01-01T00:00:00Z', labels: { b: '2' } };
  expect(withDefaults(defaults, task)).toEqual({ ...task, labels: { a: '1', b: '2' } });
});

const step = (name: string, ...depends_on: string[]) => ({ name, depends_on, command: 'true' });

it.each([
  [[step('x', 'a'), step('a', 'b'), step('b', 'a')], 'forms a cycle: "a" -> "b" -> "a"'],
  [[step('a', 'a')], '"a" -> "a"'],
  [[step('a', 'z')], 'no task in this batch is named "z"'],
  [[step('a'), step('a'), step('b', 'a')], 'tasks[2].depends_on: several tasks are named "a"'],
])('names what is wrong with a graph (%#)', (tasks, expected) => expect(() => planBatch({ tasks })).toThrow(expected));

it('finds a name whose accent is encoded another way', () => {
  const tasks = [step('caf\u00e9'), step('next', 'cafe\u0301', 'caf\u00e9')];
  expect(planBatch({ tasks })[1].needs.map(({ task }) => task)).toEqual([0, 0]);
});

it('orders a chain of 10,000 that is given last first', () => {
  const tasks = Array.from({ length: 10_000 }, (_, n) => (n < 9_999 ? step(`${n}`, `${n + 1}`) : step(`${n}`)));
  expect(planBatch({ tasks }).map((task) => task.index)).toEqual([...tasks.keys()].reverse());
});
