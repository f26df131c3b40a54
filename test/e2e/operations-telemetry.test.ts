/** @module-tag slow */
import { beforeAll, describe, expect, it } from 'vitest';
import { dashboardSchema } from '../../shared/src/operations.js';
import { describeStores, findTool, runProcess, startHub, startSidecar, type TestHub } from '../support/index.js';
import { queryStore } from './api-requests.js';

const promtool = findTool('promtool');

describeStores('telemetry', (store) => {
  let hub: TestHub;
  let ran: Record<string, string>;
  beforeAll(async () => {
    hub = await startHub(await store.settings(), { env: { PIPELINE_TIME_COST_PER_SECOND: '2' } });
    await startSidecar(hub, { name: 'worker', runners: { quiet: { command: 'true' } } });
    const tasks = {
      ok: { command: 'LANG=C /bin/echo hello', type: 'greeting', labels: { idea_id: 'docs' } },
      failed: { command: 'DB_PASSWORD=hunter2-secret false --password=swordfish-9', name: '<b>|```' },
      late: { command: 'sleep 30', timeout: '200ms' },
      empty: { runner: 'quiet', prompt: 'say ``` nothing' },
    };
    const runs = Object.entries(tasks).map(async ([key, task]) => [
      key,
      (await hub.run({ ...task, max_retries: 0 })).id,
    ]);
    ran = Object.fromEntries(await Promise.all(runs));
    await hub.restart();
  });

  const runtimeOf = (key: string) => hub.client.runtimeEvents({ task_id: ran[key] }).all();
  const frictionOf = (key: string) => hub.client.frictionEvents({ task_id: ran[key] }).all();

  it('has one runtime event for each command', async () => {
    expect(await runtimeOf('ok')).toEqual([
      {
        id: expect.any(Number),
        at: expect.stringMatching(/Z$/),
        source: 'worker',
        endpoint: 'tool:echo',
        runtime_ms: expect.any(Number),
        status_code: 200,
        idea_id: 'docs',
        metadata: {
          task_id: ran.ok,
          task_type: 'greeting',
          model: null,
          returncode: 0,
          output_len: 6,
          generation: 1,
          agent: 'worker',
        },
      },
    ]);
    expect(await runtimeOf('failed')).toMatchObject([
      { endpoint: 'tool:false', status_code: 500, idea_id: 'agent-pipeline', metadata: { returncode: 1 } },
    ]);
    expect(await runtimeOf('late')).toMatchObject([{ endpoint: 'tool:sleep', status_code: 504 }]);
  });

  it('has a friction event for a failure, a timeout and an empty success, with no secret', async () => {
    expect(await frictionOf('ok')).toEqual([]);
    for (const key of ['failed', 'late', 'empty']) {
      const [{ runtime_ms }] = await runtimeOf(key);
      expect(await frictionOf(key)).toMatchObject([
        {
          stage: 'agent_runner',
          block_type: 'tool_failure',
          status: 'resolved',
          resolved_at: expect.any(String),
          energy_loss_estimate: expect.closeTo((runtime_ms / 1_000) * 2, 5),
        },
      ]);
    }
    const [{ notes }] = await frictionOf('failed');
    expect(notes).toMatch(/false.*returncode=1/);
    expect(notes).not.toMatch(/hunter2|swordfish/);
  });

  it("takes another tool's friction, and lists by time, by page and as JSON Lines", async () => {
    const added = await hub.client.reportFriction({ stage: 'review', block_type: 'wait', notes: 'a\0b\n' });
    expect(await hub.client.frictionEvents({ since: added.at }).all()).toEqual([added]);
    const first = await hub.client.frictionEvents().page({ limit: 3 });
    const rest = await hub.client.frictionEvents().page({ cursor: first.next_cursor });
    const lines = await hub.fetch('/api/friction/events', { headers: { accept: 'application/x-ndjson' } });
    const all = (await lines.text()).match(/.+\n/g).map((line) => JSON.parse(line));
    expect(all).toEqual([...first.items, ...rest.items]);
    expect(all).toHaveLength(4);
  });

  it('sums up for a status screen', async () => {
    const { id } = await hub.client.submit({ runner: 'absent' });
    await hub.client.submit({ runner: 'absent', priority: 9 });
    for (const window of ['1h', '30d']) {
      const { counts, recent, oldest_waiting } = dashboardSchema.parse(await hub.client.dashboard({ window }));
      const sum = (field: string) => recent.points.reduce((total, point) => total + point[field], 0);
      expect(counts).toMatchObject({ completed: 2, dead_letter: 2, queued: 2 });
      expect([sum('started'), sum('completed'), sum('failed')]).toEqual([4, 2, 2]);
      expect(sum('wasted_seconds')).toBeGreaterThanOrEqual(0.15);
      expect(oldest_waiting).toMatchObject({ id, waiting: { reason: 'no_agent' } });
    }
  });

  it('adds up past minutes by bucket', async () => {
    const { points } = (await hub.client.dashboard({ window: '24h' })).recent;
    const start = Date.parse(points[40].at);
    const rows = [0, 14, 15].map((minute) => `(${start + minute * 60_000}, 2, 1, 1, 500, 0.1, 1500, 0.05, 0)`);
    await queryStore(hub, `INSERT INTO activity VALUES ${rows.join()} RETURNING at`);
    const { recent } = await hub.client.dashboard({ window: '24h' });
    expect(recent.points).toContainEqual({
      at: points[40].at,
      started: 4,
      completed: 2,
      failed: 2,
      mean_wait_ms: 250,
      cost_usd: 0.2,
      useful_usd: 0.1,
      wasted_seconds: 3,
      wasted_usd: 0.1,
    });
  });

  it('gives waste that format 1 counted late to the bucket in which the money was spent', async () => {
    const { points } = (await hub.client.dashboard({ window: '24h' })).recent;
    const [spent, failed] = [points[10].at, points[12].at];
    const rows = [`(${Date.parse(spent)}, 1, 0, 0, 0, 5, 0, 0, 0)`, `(${Date.parse(failed)}, 0, 0, 1, 0, 0, 9, 5, 0)`];
    await queryStore(hub, `INSERT INTO activity VALUES ${rows.join()} RETURNING at`);
    const { recent } = await hub.client.dashboard({ window: '24h' });
    expect(recent.points.filter(({ at }) => at === spent || at === failed)).toMatchObject([
      { cost_usd: 5, useful_usd: 0, wasted_usd: 5 },
      { cost_usd: 0, useful_usd: 0, wasted_usd: 0 },
    ]);
  });

  it("writes a report in which a task's text is not markup", async () => {
    const report = await hub.client.report(ran.failed);
    expect(report).toMatch(/^# \\<b\\>\\\|\\`\\`\\`\n/);
    expect(report).toMatch(/\| 1 \| worker \| shell \| failed \|.*exit_code/);
    expect(report).toMatch(/## Time by phase[^#]*\| run \|[^#]*## Tokens and cost[^#]*unknown[^#]*## Budget/);
    expect(await hub.client.report(ran.empty)).toContain('````\nsay ``` nothing\n````');
    expect(await hub.client.report(ran.ok)).toContain('## The answer\n\n```\nhello\n```');
  });

  describe.skipIf(!promtool)('metrics', () => {
    it('pass promtool, and name no task', async () => {
      const input = await hub.client.metrics();
      expect(input).toContain('muster_tasks{status="dead_letter"} 2');
      expect(input).toContain('muster_runner_failures_total{agent="worker",runner="shell",code="timeout"} 1');
      for (const id of Object.values(ran)) expect(input).not.toContain(id);
      expect(await runProcess([promtool, 'check', 'metrics'], { input })).toMatchObject({ code: 0, stderr: '' });
    });
  });
});
