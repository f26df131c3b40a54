/** @module-tag slow */
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import { startHub, startSidecar, type TestHub, tempDir, until } from '../support/index.js';
import { fakeRunners, plan } from './fixtures/agent-tasks.js';
import { applyPatch, createRepository } from './fixtures/repository.js';

const script = { command: 'eval "$SCRIPT"' };

let hub: TestHub;

beforeAll(async () => {
  hub = await startHub();
  await startSidecar(hub, { runners: { ...fakeRunners(), script } });
});

it('carries on from the commit and the patch of a timeout on another sidecar, and is told so', {
  tags: ['slow'],
}, async () => {
  await startSidecar(hub, { runners: { script } });
  const repo = createRepository({ 'work.txt': 'start\n' });
  const base = repo.git('rev-parse', 'HEAD');
  const moveOn = `git -C ${repo.path} -c user.name=Test -c user.email=test@localhost commit -q --allow-empty -m Later`;
  const SCRIPT = `echo $MUSTER_GENERATION >> work.txt; if [ $MUSTER_GENERATION = 1 ]; then ${moveOn}; sleep 300; fi; cat`;
  const fields = { workspace: { repo: repo.path }, timeout: '6s', retry_backoff: '0s' };
  const task = await hub.run({ runner: 'script', prompt: 'Count.', env: { SCRIPT }, ...fields });

  const [first, second] = await hub.client.attempts(task.id).all();
  expect([first.failure.code, second.outcome]).toEqual(['timeout', 'completed']);
  expect(second.agent).not.toBe(first.agent);
  expect(task.result.base_commit).toBe(base);
  expect(task.result.output).toMatch(/^Count\..*interrupted \(timeout\).*already in the working folder/s);
  expect((await applyPatch(hub, task.id, repo)).read('work.txt')).toBe('start\n1\n2\n');
});

it('carries on from the patch that a stopping sidecar handed back', async () => {
  const leaving = await startSidecar(hub, { tags: ['chosen'], drain_timeout: '1ms' });
  const repo = createRepository({ 'work.txt': '' });
  const begun = join(tempDir(), 'begun');
  const command = `echo $MUSTER_GENERATION >> work.txt; test -e ${begun} || { touch ${begun}; sleep 300; }; cat`;
  const { id } = await hub.client.submit({
    command,
    prompt: 'data',
    requires: ['chosen'],
    workspace: { repo: repo.path },
  });
  await until(() => existsSync(begun));
  await leaving.stop();
  await startSidecar(hub, { tags: ['chosen'] });

  expect(await hub.untilStatus(id, 'completed')).toMatchObject({ retry_count: 0, result: { output: 'data' } });
  expect((await applyPatch(hub, id, repo)).read('work.txt')).toBe('1\n2\n');
});

it('resumes the session for a follow-up, and gives a second follow-up of that task the exchange instead', async () => {
  const repo = createRepository({ 'notes.txt': '' });
  const step = { replay: 'resume', sh: 'echo note >> notes.txt' };
  const { env, calls } = plan(step, { ...step, run: 1 }, step);
  const first = await hub.run({ runner: 'codex', prompt: 'Add a note.', env, workspace: { repo: repo.path } });
  const second = await hub.run({ follow_up_of: first.id, prompt: 'And another.' });
  const sibling = await hub.run({ follow_up_of: first.id, prompt: 'Or this.' });

  const [, resumed, fresh] = calls();
  expect(resumed.argv).toContain(first.result.session_id);
  expect(second.usage).toEqual(first.usage);
  expect(fresh.argv).not.toContain('resume');
  expect(fresh.prompt).toMatch(/Add a note\..*All done\..*Or this\./s);
  for (const { id } of [second, sibling])
    expect((await applyPatch(hub, id, repo)).read('notes.txt')).toBe('note\nnote\n');
});

it('starts a new session when the CLI has lost the earlier one', async () => {
  const lost = { replay: '404', swap: { 'The model `nope`': 'no rollout found for thread id' } };
  const { env, calls } = plan({ replay: 'edit' }, lost, { replay: 'edit' });
  const first = await hub.run({ runner: 'codex', prompt: 'Begin.', env });
  const second = await hub.run({ follow_up_of: first.id, prompt: 'Go on.' });

  expect(second).toMatchObject({ status: 'completed', assignment_generation: 1 });
  expect(calls()[2].prompt).toMatch(/Begin\..*Go on\./s);
});

it('puts the results of dependencies into the task file, and tells an agent where they are', async () => {
  const needed = await hub.client.submit({ name: 'needed', command: 'echo 42' });
  const { env, calls } = plan({ replay: 'edit' });
  const reader = await hub.run({ command: 'cat $MUSTER_TASK_FILE', depends_on: [needed.id] });
  await hub.run({ runner: 'claude', prompt: 'Use it.', env, depends_on: [needed.id] });

  expect(JSON.parse(reader.result.output).dependencies).toMatchObject([
    { id: needed.id, name: 'needed', result: { output: '42\n' } },
  ]);
  expect(calls()[0].prompt).toMatch(/^Use it\..*MUSTER_TASK_FILE.*"dependencies"/s);
});
