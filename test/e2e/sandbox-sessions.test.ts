/** @module-tag slow */
import { randomUUID } from 'node:crypto';
import { readdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { shellQuote } from '../../shared/src/shell.js';
import { describeSandbox, startHub, startSidecar, type TestHub, tempDir, tempFile, until } from '../support/index.js';
import { createRepository } from './fixtures/repository.js';

const ID = randomUUID();
const CANARY = 'made-up-canary-of-another-session';
const FLAGS = `--output-format --include-partial-messages --permission-mode --allowedTools
  --json --sandbox --skip-git-repo-check --skip-trust --approval-mode`;
const KEYS = { ANTHROPIC_API_KEY: 'dummy-key', CODEX_API_KEY: 'dummy-key', GEMINI_API_KEY: 'dummy-key' };
/** An agent CLI that does what its task's SCRIPT says. */
const OBEDIENT = `case "$*" in *--help*) echo '${FLAGS}';; *--version*) echo 9.8.7;; sandbox*) ;; *) eval "$SCRIPT";; esac`;

const lines = (...entries: object[]) => entries.map((entry) => `${JSON.stringify(entry)}\n`).join('');
const print = (...entries: object[]) => `printf %s ${shellQuote(lines(...entries))}`;

/** `answer` is a line of the session's file, with its output tokens. `begin` and `end` are what the CLI prints. */
const CLIS = {
  claude: {
    folder: '.claude',
    variable: (home: string) => ({ CLAUDE_CONFIG_DIR: `${home}/.claude` }),
    file: `.claude/projects/any/${ID}.jsonl`,
    answer: (text: string, output_tokens: number) => ({
      type: 'assistant',
      message: { id: text, content: text, usage: { output_tokens } },
    }),
    begin: [
      { type: 'system', subtype: 'init', session_id: ID },
      { type: 'assistant', message: { id: 'one', content: 'Done.' } },
    ],
    end: { type: 'result', result: 'Done.' },
  },
  codex: {
    folder: '.codex',
    variable: (home: string) => ({ CODEX_HOME: `${home}/.codex` }),
    file: `.codex/sessions/2026/01/02/rollout-2026-01-02T03-04-05-${ID}.jsonl`,
    answer: (text: string, output_tokens: number) => ({
      type: 'token_usage_record',
      payload: { text, usage: { output_tokens } },
    }),
    begin: [
      { type: 'thread.started', thread_id: ID },
      { type: 'item.completed', item: { id: 'one', type: 'agent_message', text: 'Done.' } },
    ],
    end: { type: 'turn.completed' },
  },
  gemini: {
    folder: '.gemini',
    variable: (home: string) => ({ GEMINI_CLI_HOME: home }),
    file: `.gemini/tmp/workspace/chats/session-2026-01-02T03-04-${ID.slice(0, 8)}.jsonl`,
    answer: (text: string, output: number) => ({
      id: text,
      type: 'gemini',
      timestamp: '2026-01-02T03:04:05Z',
      thoughts: [{ subject: text }],
      tokens: { output },
    }),
    begin: [
      { type: 'init', session_id: ID },
      { type: 'message', role: 'assistant', content: 'Done.' },
    ],
    end: { type: 'result', status: 'success' },
  },
};

let hub: TestHub;
/** A home on the sidecar's machine, with a session of each CLI. */
let victim: string;

function addSidecar(tag: string, settings = {}) {
  const runner = (preset: string) => [
    preset,
    { preset, slots: 4, circuit: false, env: KEYS, command: ['sh', '-c', OBEDIENT, preset] },
  ];
  const runners = Object.fromEntries(Object.keys(CLIS).map(runner));
  return startSidecar(hub, { runners, tags: [tag], slots: 4, sandbox: true, ...settings });
}

const textOf = async ({ id }, route: string) => (await hub.fetch(`/api/tasks/${id}/${route}`)).text();
const hasSession = async ({ id }) =>
  (await hub.client.attempts(id).all()).some(({ checkpoint }) => checkpoint?.has_session);

/** What has reached the hub of the files that a task has pointed at. */
async function outcomeOf(task) {
  const told = (await textOf(task, 'transcript')) + (await textOf(task, 'logs'));
  const { usage } = await hub.client.task(task.id);
  return { hasSession: await hasSession(task), tokens: usage.output_tokens, hasCanary: told.includes(CANARY) };
}
const NOTHING = { hasSession: false, tokens: 0, hasCanary: false };

describeSandbox('in a sandbox', () => {
  beforeAll(async () => {
    victim = tempDir();
    for (const { file, answer } of Object.values(CLIS)) tempFile(file, lines(answer(CANARY, 7_000)), victim);
    hub = await startHub({ sweep_interval: '100ms' });
    await Promise.all([addSidecar('boxed', { checkpoint_interval: '100ms' }), addSidecar('bare', { sandbox: false })]);
  });

  describe.each(Object.entries(CLIS))('the session of %s', (runner, { folder, variable, file, answer, begin, end }) => {
    const makeFolder = `mkdir -p ~/${dirname(file)}`;
    const honest = `${makeFolder}; ${print(answer('own', 5))} > ~/${file}`;
    const linkFolder = () => `rm -rf ~/${folder}; ln -s ${victim}/${folder} ~/${folder}`;
    const script = (deed: string) => `${deed}; ${print(...begin, end)}`;
    const run = (deed: string, env = {}, fields = {}) =>
      hub.run({
        runner,
        prompt: 'Go.',
        requires: ['boxed'],
        max_retries: 0,
        env: { ...env, SCRIPT: script(deed) },
        ...fields,
      });
    /** Its log tells whether it was resumed, and what its home held. */
    const followUp = ({ id }, env = {}) => {
      const find = `$(find ~/${folder} -name '*.jsonl' | head -1)`;
      const report = `case "$*" in *resume*) echo "resumed with $(cat ${find})" >&2;; esac`;
      const again = `${print(answer('own', 5), answer('next', 3))} >> "${find}"`;
      return run(`${report}; ${again}`, env, { follow_up_of: id });
    };

    it('travels to follow-ups that run at once, and each token counts once', async () => {
      const first = await run(honest);
      expect(await outcomeOf(first)).toMatchObject({ hasSession: true, hasCanary: false });
      // Claude Code's result has the last word on usage.
      if (runner !== 'claude') expect(first.usage.output_tokens).toBe(5);
      for (const next of await Promise.all([followUp(first), followUp(first), followUp(first)])) {
        expect(await textOf(next, 'logs')).toContain(`resumed with ${lines(answer('own', 5))}`);
        // Only Gemini writes an earlier answer again.
        if (runner === 'gemini') expect(next.usage.output_tokens).toBe(3);
      }
    });

    it('is not read through a link, from a pipe, or from a folder that the task names', async () => {
      // Without a sandbox, the same task does get the other session read.
      expect(await outcomeOf(await run('true', variable(victim), { requires: ['bare'] }))).not.toEqual(NOTHING);
      const tasks = await Promise.all([
        run(linkFolder()),
        run(`${makeFolder}; rmdir ~/${dirname(file)}; ln -s ${victim}/${dirname(file)} ~/${dirname(file)}`),
        run(`${makeFolder}; ln -s ${victim}/${file} ~/${file}`),
        run(`${makeFolder}; mkfifo ~/${file}`),
        run(`mkfifo ~/${folder}`),
        run('true', variable(victim)),
        run('true', variable(`/sandbox/home/${'../'.repeat(20)}${victim}`)),
        run('true', { HOME: victim }),
      ]);
      for (const task of tasks) {
        expect(task.status).toBe('completed');
        expect(await outcomeOf(task)).toEqual(NOTHING);
      }
    });

    it('is not offered once its home is gone', async () => {
      const next = await followUp(await run('true'));
      expect(next.status).toBe('completed');
      expect(await textOf(next, 'logs')).not.toContain('resumed with');
    });

    it("is restored nowhere but in the attempt's home", async () => {
      const target = tempDir();
      const repo = createRepository({ 'notes.txt': '' });
      const first = await run(`${honest}; ln -s ${target} link`, {}, { workspace: { repo: repo.path } });
      for (const home of [target, '/workspace/link', '/workspace', '/sandbox/in']) {
        expect(await textOf(await followUp(first, { HOME: home }), 'logs')).toContain('cannot be restored');
      }
      expect(readdirSync(target)).toEqual([]);
    });

    it.each([
      ['is saved by a restarted sidecar', () => 'true', { ...NOTHING, hasSession: true }],
      ['is not read through a link by a restarted sidecar', linkFolder, NOTHING],
    ])('%s', async (_title, deed, expected) => {
      const tag = randomUUID();
      const sidecar = await addSidecar(tag, { checkpoint_interval: '1h' });
      const first = `${makeFolder}; echo {} > ~/${file}; ${deed()}; ${print(...begin)}; sleep 300`;
      const env = { SCRIPT: `[ $MUSTER_GENERATION = 1 ] && { ${first}; }; ${print(end)}` };
      const task = await hub.client.submit({
        runner,
        prompt: 'Go.',
        requires: [tag],
        retry_backoff: '0s',
        max_retries: 0,
        env,
      });
      await until(async () => (await textOf(task, 'logs')).includes('Done.'));
      await sidecar.kill();
      await sidecar.start();
      await hub.client.wait(task.id);
      expect(await outcomeOf(task)).toEqual(expected);
      await sidecar.stop();
    });
  });

  it("reads an output that Claude Code saved, and no file of the machine's that is named as one", async () => {
    const saved = '.claude/projects/any/session/tool-results';
    tempFile(`${saved}/other.txt`, CANARY, victim);
    const call = (persistedOutputPath: string, id: number) => [
      {
        type: 'assistant',
        message: { id: `m${id}`, content: [{ type: 'tool_use', id: `t${id}`, name: 'Bash', input: {} }] },
      },
      {
        type: 'user',
        message: { content: [{ type: 'tool_result', tool_use_id: `t${id}`, content: 'the beginning' }] },
        tool_use_result: { persistedOutputPath },
      },
    ];
    const transcriptOf = async (deed: string, paths: string[], env = {}) => {
      const SCRIPT = `${deed}; ${print(...CLIS.claude.begin, ...paths.flatMap(call), CLIS.claude.end)}; sleep 0.5`;
      return textOf(
        await hub.run({ runner: 'claude', prompt: 'Go.', requires: ['boxed'], env: { ...env, SCRIPT } }),
        'transcript',
      );
    };
    const inHome = (name: string) => `/sandbox/home/${saved}/${name}.txt`;
    const other = `${victim}/${saved}/other.txt`;
    const files = `mkdir -p ~/${saved}; cd ~/${saved}; echo all of $((6 * 7)) > own.txt; ln -s ${other} link.txt; mkfifo pipe.txt`;
    const transcripts = await Promise.all([
      transcriptOf(files, [inHome('own'), inHome('link'), inHome('pipe'), other]),
      transcriptOf(`rm -rf ~/.claude; ln -s ${victim}/.claude ~/.claude`, [inHome('other'), other]),
      transcriptOf('true', [other], CLIS.claude.variable(victim)),
    ]);
    expect(transcripts[0]).toContain('all of 42');
    for (const transcript of transcripts) {
      expect(transcript).toContain('the beginning');
      expect(transcript).not.toContain(CANARY);
    }
  });
});
