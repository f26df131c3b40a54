// The real CLIs as clients of Muster's MCP server. The stand-in model makes the calls, and the tests read what it was told.
import { beforeAll, describe, expect, it } from 'vitest';
import { createRepository, type Repository } from '../e2e/fixtures/repository.js';
import { MUSTER, runProcess, startSidecar, tempFile } from '../support/index.js';
import { agentEnvironment, MODELS, startRealHub } from './real-fleet.js';

const TASK_ID = /[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}/;

const NAMESPACE = 'mcp__muster';

let fleet: Awaited<ReturnType<typeof startRealHub>>;
let repo: Repository;

beforeAll(async () => {
  fleet = await startRealHub('claude');
  repo = createRepository({ 'muster.yaml': 'runner: scribe\n' });
  await startSidecar(fleet.hub, { runners: { scribe: { command: 'tee note.txt' } } });
});

const CLIENTS = {
  claude(transport: string, token: string) {
    const { url } = fleet.hub;
    const muster =
      transport === 'HTTP'
        ? { type: 'http', url: `${url}/mcp`, headers: { Authorization: `Bearer ${token}` } }
        : { command: MUSTER[0], args: [MUSTER[1], 'mcp'], env: { MUSTER_HUB: url, MUSTER_TOKEN: token } };
    const config = JSON.stringify({ mcpServers: { muster } });
    return ['claude', '-p', 'Go.', '--model', MODELS.claude, '--mcp-config', config, '--allowedTools', NAMESPACE];
  },
  codex(transport: string, token: string, home: string) {
    const { url } = fleet.hub;
    const way =
      transport === 'HTTP'
        ? [`url = "${url}/mcp"`, `http_headers = { Authorization = "Bearer ${token}" }`]
        : [
            `command = "${MUSTER[0]}"`,
            `args = ["${MUSTER[1]}", "mcp"]`,
            `env = { MUSTER_HUB = "${url}", MUSTER_TOKEN = "${token}" }`,
          ];
    const settings = ['required = true', 'default_tools_approval_mode = "approve"', 'omit_tools_from = ["deferred"]'];
    tempFile('.codex/muster.config.toml', ['[mcp_servers.muster]', ...way, ...settings].join('\n'), home);
    return ['codex', 'exec', '-p', 'muster', '--model', MODELS.codex, 'Go.'];
  },
};

/** Each step gets the id of the task that was submitted. Resolves to the tools' answers, as the model got them. */
async function converse(client: string, transport: string, role: string, steps: ((id: string) => [string, object])[]) {
  const { hub, model } = fleet;
  const { token } = await hub.client.createToken({ name: `${client}-${role}`, role });
  let answers: string[] = [];
  model.script = ({ toolResults }) => {
    if (toolResults.length > answers.length) answers = toolResults;
    const [name, input] = steps[toolResults.length]?.(TASK_ID.exec(toolResults[0] ?? '')?.[0]) ?? [];
    if (!name) return { text: 'All done.' };
    return { tool: { name: client === 'claude' ? `${NAMESPACE}__${name}` : name, namespace: NAMESPACE, input } };
  };
  const env = agentEnvironment(model.url);
  const { code, stdout, stderr } = await runProcess(CLIENTS[client](transport, token, env.HOME), {
    env,
    cwd: repo.path,
  });
  expect({ code, stdout }, stderr).toEqual({ code: 0, stdout: 'All done.\n' });
  return answers;
}

describe.each(Object.keys(CLIENTS))('%s', (client) => {
  describe.each(['HTTP', 'standard input'])('over %s', (transport) => {
    it('submits a task and reads its diff', async () => {
      // On standard input, both come from the repository that the client was started in.
      const place = transport === 'HTTP' ? { runner: 'scribe', repo: repo.path } : {};
      const [submitted, ended, diff] = await converse(client, transport, 'submit', [
        () => ['submit_task', { prompt: `Written over ${transport}.`, ...place }],
        (id) => ['wait_for_task', { id }],
        (id) => ['get_diff', { id }],
      ]);
      expect(await fleet.hub.client.task(TASK_ID.exec(submitted)[0])).toMatchObject({
        submitted_by: `${client}-submit`,
      });
      expect(ended).toContain('completed');
      expect(diff).toContain(`+Written over ${transport}.`);
    });

    it('cannot submit with a read token', async () => {
      const [refusal] = await converse(client, transport, 'read', [() => ['submit_task', { command: 'echo never' }]]);
      expect(refusal).toContain('forbidden: this needs a token with the role');
      expect(await fleet.hub.client.tasks({ q: 'echo never' }).all()).toEqual([]);
    });
  });
});
