import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import { fakeRunners, plan } from '../e2e/fixtures/agent-tasks.js';
import { applyPatch, createRepository } from '../e2e/fixtures/repository.js';
import {
  describeRelease,
  startHub,
  startReleasedHub,
  startReleasedSidecar,
  startSidecar,
  type TestHub,
  type TestSidecar,
  tempDir,
  tempFile,
  until,
  untilGone,
} from '../support/index.js';

const PAIRS = [
  { title: 'this hub with a released sidecar', hubOf: startHub, sidecarOf: startReleasedSidecar },
  { title: 'a released hub with this sidecar', hubOf: startReleasedHub, sidecarOf: startSidecar },
];

for (const { title, hubOf, sidecarOf } of PAIRS) {
  describeRelease(title, () => {
    let hub: TestHub;
    let sidecar: TestSidecar;
    const outcomes = async (id: string) => (await hub.client.attempts(id).all()).map(({ outcome }) => outcome);

    beforeAll(async () => {
      hub = await hubOf();
      sidecar = await sidecarOf(hub, { runners: fakeRunners() });
    });

    it('runs a command with its prompt and variables, and keeps its log and artifacts', async () => {
      const command = 'cat; echo "$WORD" >&2; printf "\\0\\377" > out.bin';
      const task = await hub.run({ command, prompt: 'asked\n', env: { WORD: 'noted' }, artifacts: ['*.bin'] });

      expect(task).toMatchObject({ status: 'completed', result: { output: 'asked\n', exit_code: 0 } });
      expect((await hub.client.logText(task.id)).split('\n')).toEqual(expect.arrayContaining(['asked', 'noted']));
      const [{ name }] = await hub.client.artifacts(task.id).all();
      expect(name).toMatch(/out\.bin$/);
      expect([...new Uint8Array(await (await hub.client.artifact(task.id, name)).arrayBuffer())]).toEqual([0, 255]);
    });

    it('returns a verified patch of a workspace', async () => {
      const repo = createRepository({ 'work.txt': 'start\n' });
      const task = await hub.run({
        workspace: { repo: repo.path },
        setup: ['echo setup >> work.txt'],
        command: 'echo run >> work.txt',
        verify: ['grep run work.txt'],
      });

      expect(task.result).toMatchObject({ base_commit: repo.git('rev-parse', 'HEAD'), verification: { passed: true } });
      expect((await applyPatch(hub, task.id, repo)).read('work.txt')).toBe('start\nsetup\nrun\n');
    });

    it('starts a follow-up from the commit, the patch and the session of its task', async () => {
      const repo = createRepository({ 'notes.txt': '' });
      const step = { replay: 'resume', sh: 'echo note >> notes.txt' };
      const { env, calls } = plan(step, { ...step, run: 1 });
      const first = await hub.run({ runner: 'codex', prompt: 'Add a note.', env, workspace: { repo: repo.path } });
      repo.commit({ 'later.txt': '' });
      const second = await hub.run({ follow_up_of: first.id, prompt: 'And another.' });

      expect(second).toMatchObject({ status: 'completed', result: { base_commit: first.result.base_commit } });
      expect(calls()[1].argv).toContain(first.result.session_id);
      expect((await applyPatch(hub, second.id, repo)).read('notes.txt')).toBe('note\nnote\n');
    });

    it('retries a failure by itself, and a dead letter when asked', async () => {
      const command = 'echo "try $MUSTER_GENERATION"; test $MUSTER_GENERATION = 3';
      const { id, status } = await hub.run({ command, max_retries: 1, retry_backoff: '0s' });
      expect(status).toBe('dead_letter');
      await hub.client.retry(id);

      expect((await hub.untilStatus(id, 'completed')).result.output).toBe('try 3\n');
      expect(await outcomes(id)).toEqual(['failed', 'failed', 'completed']);
      expect(await hub.client.logText(id, { generation: 1 })).toContain('try 1');
    });

    it("hands a task its dependency's result", async () => {
      const needed = await hub.client.submit({ command: 'echo 42' });
      const reader = await hub.run({ command: 'cat $MUSTER_TASK_FILE', depends_on: [needed.id] });

      expect(JSON.parse(reader.result.output).dependencies).toMatchObject([{ result: { output: '42\n' } }]);
    });

    it('streams the log of a running task, and ends its process on a cancel', async () => {
      const { id } = await hub.client.submit({ command: 'echo $$; exec sleep 300' });
      const pid = Number(await until(() => hub.client.logText(id)));

      expect((await hub.client.cancel(id)).status).toBe('cancelled');
      await untilGone(pid);
    });

    it('keeps a running task through a restart of the hub', async () => {
      const folder = tempDir();
      const command = `echo begun; until test -e ${join(folder, 'go')}; do sleep 0.05; done`;
      const { id } = await hub.client.submit({ command });
      await until(() => hub.client.logText(id));
      await hub.restart();
      await sidecar.untilLog('connected to the hub', 2);
      tempFile('go', '', folder);

      await hub.untilStatus(id, 'completed');
      expect(await outcomes(id)).toEqual(['completed']);
    });
  });
}
