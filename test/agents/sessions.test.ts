import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { globSync } from 'tinyglobby';
import { describe, expect, it } from 'vitest';
import { applyPatch, createRepository } from '../e2e/fixtures/repository.js';
import { type TestHub, tempDir, until } from '../support/index.js';
import { processesOf, runThenAnswer, tokensOf } from './observations.js';
import { startRealHub } from './real-fleet.js';

const WITHIN_MS = 100_000;
const SECRET = 'a-secret-of-the-task';

const TOO_LONG = {
  claude: { message: 'prompt is too long: 300000 tokens > 200000 maximum' },
  codex: { body: { error: { code: 'context_length_exceeded', message: 'Your input exceeds the context window.' } } },
};

const waitFor = (file: string) => `until test -e ${file}; do sleep 0.1; done`;

const sessionText = (cwd: string) =>
  globSync('.{claude,codex}/**/*.jsonl', { cwd, absolute: true })
    .map((file) => readFileSync(file, 'utf8'))
    .join('');

async function untilSaved(hub: TestHub, id: string, file: string) {
  await until(async () => {
    const { has_session } = await (await hub.fetch(`/api/tasks/${id}/checkpoint`)).json();
    return has_session && (await (await hub.fetch(`/api/tasks/${id}/artifacts/changes.patch`)).text()).includes(file);
  }, WITHIN_MS);
}

describe.each(['claude', 'codex'])('a session of the real %s', (preset) => {
  const newTask = (prompt: string) => {
    const repo = createRepository({ 'notes.txt': '' });
    return { repo, task: { runner: preset, prompt, workspace: { repo: repo.path }, retry_backoff: '0s' } };
  };

  it('goes on in another HOME after a kill between two checkpoints, and each token counts once', async () => {
    const { model, hub, addSidecar } = await startRealHub(preset);
    const doomed = await addSidecar({ checkpoint_interval: '5s' });
    const { repo, task } = newTask(`Write the files. The password is ${SECRET}.`);
    const gate = join(tempDir(), 'gate');
    model.script = () => {
      if (model.requests.length === 1) return { command: 'echo early > early.txt; echo "I chose plan $((6 * 7))"' };
      return { command: existsSync(gate) ? 'sleep 300' : `touch waiting.txt; ${waitFor(gate)}` };
    };
    const { id } = await hub.client.submit({ ...task, stuck_after: '1s', env: { DEPLOY_TOKEN: SECRET } });
    await untilSaved(hub, id, 'waiting.txt');
    // One more answer is paid for, which only the live report of usage tells of.
    const savedAnswers = model.requests.length;
    writeFileSync(gate, '');
    await until(async () => {
      const { output_tokens } = (await hub.client.task(id)).usage;
      return model.requests.length > savedAnswers && output_tokens === tokensOf(model.requests.length).output_tokens;
    });
    await doomed.kill();
    await until(() => processesOf(id).length === 0);
    for (const folder of [doomed.dataDir, doomed.home]) rmSync(folder, { recursive: true, force: true });

    const earlierAnswers = model.requests.length;
    model.script = () =>
      model.requests.length === earlierAnswers + 1 ? { command: 'cp early.txt late.txt' } : { text: 'All done.' };
    await addSidecar();
    const done = await hub.untilStatus(id, 'completed', WITHIN_MS);

    const [lost, last] = await hub.client.attempts(id).all();
    expect(lost).toMatchObject({ failure: { code: 'agent_lost' }, usage: tokensOf(earlierAnswers) });
    expect(last.usage).toMatchObject(tokensOf(2));
    expect(done.usage).toMatchObject(tokensOf(model.requests.length));
    const { texts, toolResults } = model.requests.at(-1);
    expect(texts).toContain('Write the files. The password is [masked].');
    expect(toolResults.join('\n')).toContain('I chose plan 42');
    const result = await applyPatch(hub, id, repo);
    expect(result.read('late.txt')).toBe('early\n');
    expect(result.git('status', '--short')).toBe('?? early.txt\n?? late.txt\n?? waiting.txt');
  });

  it('is saved by its restarted sidecar, with the tokens that no checkpoint had', async () => {
    const { model, hub, addSidecar } = await startRealHub(preset);
    const sidecar = await addSidecar({ checkpoint_interval: '1h' });
    const { repo, task } = newTask('Begin.');
    model.script = () => ({
      command: model.requests.length === 1 ? 'echo early > early.txt; echo "plan $((6 * 7))"' : 'sleep 300',
    });
    const { id } = await hub.client.submit(task);
    await until(async () => (await hub.client.task(id)).usage.output_tokens === tokensOf(2).output_tokens, WITHIN_MS);
    // Claude Code prints an answer a moment before it writes it down.
    await until(() => sessionText(sidecar.home).includes('plan 42'));
    await sidecar.kill();
    await until(() => processesOf(id).length === 0);
    model.script = () => ({ text: 'All done.' });
    await sidecar.start();

    expect((await hub.untilStatus(id, 'completed', WITHIN_MS)).usage).toMatchObject(tokensOf(3));
    expect(model.requests.at(-1).toolResults.join('\n')).toContain('plan 42');
    expect((await applyPatch(hub, id, repo)).read('early.txt')).toBe('early\n');
  });

  it('serves follow-ups that run at once and later, here, elsewhere and in a shared HOME, and none hears of another', async () => {
    const { model, hub, addSidecar } = await startRealHub(preset);
    const here = await addSidecar({ tags: ['here'] });
    await addSidecar({ tags: ['beside'], data_dir: tempDir() }, here.env);
    await addSidecar({ tags: ['away'] });
    const { repo, task } = newTask('Note zero.');
    const notesIn = ({ texts }) => texts.join('\n').match(/(?<=Note )\w+(?=\.)/g);
    model.script = (request) => runThenAnswer(`echo ${notesIn(request).at(-1)} >> notes.txt`)(request);
    const first = await hub.run({ ...task, requires: ['here'] }, WITHIN_MS);
    const follow = async (note: string, place: string) => {
      const done = await hub.run({ follow_up_of: first.id, prompt: `Note ${note}.`, requires: [place] }, WITHIN_MS);
      expect(done).toMatchObject({ status: 'completed', usage: { ...tokensOf(2), cost_usd: first.usage.cost_usd } });
      expect((await applyPatch(hub, done.id, repo)).read('notes.txt')).toBe(`zero\n${note}\n`);
      const last = model.requests.findLast((request) => notesIn(request).at(-1) === note);
      expect(notesIn(last)).toEqual(['zero', note]);
      // A new session would have been told of the earlier request too, but not of its tool call.
      expect(last.toolResults).toHaveLength(2);
      return done.result.session_id === first.result.session_id;
    };

    const atHome = await Promise.all([follow('one', 'here'), follow('two', 'here'), follow('three', 'beside')]);
    const away = await Promise.all([follow('four', 'away'), follow('five', 'away')]);
    const later = [await follow('six', 'here'), await follow('seven', 'away')];

    expect([atHome, away, later].map((keptId) => keptId.filter(Boolean).length)).toEqual([1, 1, 0]);
    expect(model.requests).toHaveLength(16);
  });

  it('gives way to a new one in the same checkout when it has grown too long', async () => {
    const { model, hub, addSidecar } = await startRealHub(preset);
    await addSidecar();
    const { repo, task } = newTask('Add a note.');
    const addNote = runThenAnswer('echo note >> notes.txt');
    model.script = addNote;
    const first = await hub.run(task, WITHIN_MS);
    model.script = (request) =>
      request.texts.some((text) => text.startsWith('This follows up'))
        ? addNote(request)
        : { status: 400, ...TOO_LONG[preset] };
    const second = await hub.run({ follow_up_of: first.id, prompt: 'And another.' }, WITHIN_MS);

    expect(second).toMatchObject({ status: 'completed', assignment_generation: 1, usage: first.usage });
    expect(second.result.session_id).not.toBe(first.result.session_id);
    expect((await applyPatch(hub, second.id, repo)).read('notes.txt')).toBe('note\nnote\n');
  });
});
