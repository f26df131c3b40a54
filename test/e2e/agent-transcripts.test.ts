import { beforeAll, expect, it } from 'vitest';
import { startHub, startSidecar, type TestHub, until } from '../support/index.js';
import { fakeRunners, plan } from './fixtures/agent-tasks.js';
import { createRepository } from './fixtures/repository.js';
import { warningOf } from './fixtures/work.js';

const OUTPUT = '401 Unauthorized, 429 rate limit';

let hub: TestHub;

const kindsOf = (entries) => entries.flatMap(({ kind }) => (kind === 'note' ? [] : kind));

beforeAll(async () => {
  hub = await startHub();
  await startSidecar(hub, { runners: fakeRunners() });
});

it.each(['claude', 'codex', 'gemini'])('of %s has one shape, whole output and no secret', async (runner) => {
  const long = 'line\\n'.repeat(5_000);
  const { env } = plan({ replay: 'edit', swap: { [`"${OUTPUT}`]: `"${long}hunter2hunter2` } });
  const task = await hub.run({ runner, prompt: 'Go hunter2hunter2', env: { ...env, MY_TOKEN: 'hunter2hunter2' } });
  const entries = (await hub.client.transcript(task.id)).filter(({ kind }) => kind !== 'note');

  expect(entries).toMatchObject([
    { kind: 'prompt', iteration: 1, text: 'Go [masked]' },
    { kind: 'tool_call', text: expect.stringContaining('greeting.txt') },
    {
      kind: 'tool_result',
      call_id: entries[1].call_id,
      text: expect.stringContaining(`${'line\n'.repeat(5_000)}[masked]`),
    },
    { kind: 'message', text: 'All done.' },
  ]);
  expect((await hub.client.artifacts(task.id).all()).map(({ name }) => name)).toEqual(['cli_invocation.json']);
});

it('covers every iteration, and is printed by logs --full with nothing that commands a terminal', async () => {
  const { env } = plan({ replay: 'edit', swap: { 'All done.': 'All\\u001b[2J \\u0008done.' } });
  const { id } = await hub.run({
    runner: 'codex',
    prompt: 'Go',
    env,
    verify: ['echo why; test $MUSTER_ITERATION = 2'],
  });

  const { stdout } = await hub.cli(['logs', '--full', id]);
  expect(stdout).toMatch(
    /prompt, iteration 1\n {2}Go\n.*\n {2}All \\u0008done\.\n.*prompt, iteration 2\n.*\n {2}why\n/s,
  );
  const lines = (await hub.cli(['logs', '--full', '--json', id])).stdout.trimEnd().split('\n');
  expect(lines.map((line) => JSON.parse(line))).toEqual(await hub.client.transcript(id));
});

it('gives way to the log for a runner that has none', async () => {
  const { id } = await hub.run({ command: 'echo plain' });

  await expect(hub.client.transcript(id)).rejects.toMatchObject({ code: 'not_found' });
  expect(await hub.cli(['logs', '--full', id])).toMatchObject({
    stdout: 'plain\n',
    stderr: expect.stringContaining('no transcript'),
  });
});

it('is saved by a sidecar that was killed in the middle of a tool', { tags: ['slow'] }, async () => {
  const own = await startHub();
  const sidecar = await startSidecar(own, { runners: fakeRunners() });
  const { env } = plan({ replay: 'edit', upTo: 'item.started', exit: null });
  const { id } = await own.client.submit({ runner: 'codex', prompt: 'Go', env, max_retries: 0 });
  await until(async () => (await own.client.logText(id)).includes('greeting.txt'));
  await sidecar.restart();

  expect(kindsOf(await until(() => own.client.transcript(id, { generation: 1 })))).toEqual(['prompt', 'tool_call']);
});

it.each([
  ['.env', 'The agent wrote files that git ignores, so the result lacks them: .env.'],
  ['link/a b', 'The agent wrote files that git ignores, so the result lacks them: dist/a b.'],
  ['kept.log', undefined],
  ['dist/gone', undefined],
  ['/etc/passwd', undefined],
])('warns of an edit to %s only if git ignores it', { tags: ['slow'] }, async (file_path, message) => {
  const repo = createRepository({ '.gitignore': '.env\ndist/\n*.log\n' });
  const sh = 'mkdir dist; ln -s dist link; touch .env "dist/a b" kept.log; git add -f kept.log';
  const swap = { '"name":"Bash","input":{': `"name":"Write","input":{"file_path":"${file_path}",` };
  const task = await hub.run({
    runner: 'claude',
    prompt: 'Go',
    env: plan({ replay: 'edit', sh, swap }).env,
    workspace: { repo: repo.path },
  });
  expect(warningOf(task, 'ignored_files')).toBe(message);
});
