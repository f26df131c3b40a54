import { readFileSync, rmSync } from 'node:fs';
import { globSync } from 'tinyglobby';
import { describe, expect, it } from 'vitest';
import { applyPatch, createRepository } from '../e2e/fixtures/repository.js';
import { type TestHub, until } from '../support/index.js';
import { processesOf, runThenAnswer, tokensOf } from './observations.js';
import { startRealHub } from './real-fleet.js';

const WITHIN_MS = 150_000;
const SECRET = 'a-secret-of-the-task';
/** Only a session holds what this prints. */
const FIRST_STEP = 'echo early > early.txt; echo "I chose plan $((6 * 7))"';

const sentIn = ({ body }) => JSON.stringify(body);
const sessionText = (cwd: string) =>
  globSync('**/home/.{claude,codex,gemini}/**/*.jsonl', { cwd, absolute: true })
    .map((file) => readFileSync(file, 'utf8'))
    .join('');
const untilAnswers = (hub: TestHub, id: string, answers: number) =>
  until(async () => (await hub.client.task(id)).usage.output_tokens === tokensOf(answers).output_tokens, WITHIN_MS);

describe.each(['claude', 'codex', 'gemini'])('a session of the real %s in a sandbox', (preset) => {
  const newTask = (prompt: string) => {
    const repo = createRepository({ 'notes.txt': '' });
    return { repo, task: { runner: preset, prompt, workspace: { repo: repo.path }, retry_backoff: '0s' } };
  };

  it('goes on at another sidecar after a kill, and after a restart, and each token counts once', async () => {
    const { model, hub, addSidecar } = await startRealHub(preset);
    const doomed = await addSidecar({ sandbox: true, checkpoint_interval: '500ms' });
    const { repo, task } = newTask(`Write the files. The password is ${SECRET}.`);
    const steps = [
      FIRST_STEP,
      'sleep 2; touch waiting.txt; sleep 300',
      'echo "then $((7 * 8))"',
      'sleep 300',
      'cp early.txt late.txt',
    ];
    model.script = () => {
      const command = steps[model.requests.length - 1];
      return command ? { command } : { text: 'All done.' };
    };
    const { id } = await hub.client.submit({ ...task, stuck_after: '1s', env: { DEPLOY_TOKEN: SECRET } });
    const patch = async () => (await hub.fetch(`/api/tasks/${id}/artifacts/changes.patch`)).text();
    await until(async () => (await patch()).includes('waiting.txt'), WITHIN_MS);
    await untilAnswers(hub, id, 2);
    await doomed.kill();
    await until(() => processesOf(id).length === 0);
    for (const folder of [doomed.dataDir, doomed.home]) rmSync(folder, { recursive: true, force: true });

    const restarted = await addSidecar({ sandbox: true, checkpoint_interval: '1h' });
    await untilAnswers(hub, id, 4);
    await until(() => sessionText(restarted.dataDir).includes('then 56'));
    await restarted.kill();
    await until(() => processesOf(id).length === 0);
    await restarted.start();
    const done = await hub.untilStatus(id, 'completed', WITHIN_MS);

    const each = { sandbox: true, usage: tokensOf(2) };
    expect(await hub.client.attempts(id).all()).toMatchObject([each, each, each]);
    expect(done.usage).toMatchObject(tokensOf(model.requests.length));
    const sent = sentIn(model.requests.at(-1));
    for (const text of ['The password is [masked].', 'I chose plan 42', 'then 56']) expect(sent).toContain(text);
    expect((await applyPatch(hub, id, repo)).read('late.txt')).toBe('early\n');
  });

  it('serves rounds of checks, and follow-ups in another sandbox, outside one, and in one again', async () => {
    const { model, hub, addSidecar } = await startRealHub(preset);
    await Promise.all(['one', 'two', 'bare'].map((tag) => addSidecar({ sandbox: tag !== 'bare', tags: [tag] })));
    const { task } = newTask('Begin.');
    model.script = (request) => runThenAnswer(`echo "step $((1000 + ${model.requests.length}))"`)(request);
    const stepsHeard = () => [...new Set(sentIn(model.requests.at(-1)).match(/(?<=step 100)\d/g))].join();
    const verify = ['test -e checked || ! touch checked'];
    let last = await hub.run({ ...task, verify, requires: ['one'] }, WITHIN_MS);
    expect([last.usage, stepsHeard()]).toMatchObject([tokensOf(4), '1,3']);

    const heard: string[] = [];
    for (const place of ['two', 'bare', 'one']) {
      last = await hub.run({ follow_up_of: last.id, prompt: 'Go on.', requires: [place] }, WITHIN_MS);
      expect(last).toMatchObject({ status: 'completed', usage: tokensOf(2) });
      heard.push(stepsHeard());
    }
    // Gemini's session travels only between sandboxes.
    expect(heard).toEqual(preset === 'gemini' ? ['1,3,5', '7', '9'] : ['1,3,5', '1,3,5,7', '1,3,5,7,9']);
  });
});
