import { randomUUID } from 'node:crypto';
import { expect } from 'vitest';
import { encodeOutgoing } from '../../hub/src/core/outgoing.js';
import { loadHubSettings } from '../../hub/src/settings.js';
import type { Database } from '../../hub/src/store/db/sql.js';
import { createStore, openDatabase } from '../../hub/src/store/open.js';
import { EventRecords } from '../../hub/src/store/outputs/events.js';
import type { SessionMessage, Store } from '../../hub/src/store/store.js';
import { systemClock } from '../../shared/src/clock.js';
import { parseDuration } from '../../shared/src/duration.js';
import type { AttemptRef, HubMessage, ReportEntry, SidecarMessage } from '../../shared/src/messages.js';
import { createLogger } from '../../shared/src/node/logger.js';
import { Refusal } from '../../shared/src/problem.js';
import type { AttemptReport, ReportedFailure } from '../../shared/src/result.js';
import type { TaskInput } from '../../shared/src/task-spec.js';
import { onCleanup, tempDir } from '../support/index.js';
import type { TestStore } from '../support/stores.js';
import { checkCache } from './cache-check.js';

type Hello = Partial<SidecarMessage<'hello'>>;
export const ref = ({ task_id, generation }: AttemptRef) => ({ task_id, generation });

/** A sidecar's session, played straight against the store. */
export class Agent {
  readonly id = randomUUID();
  readonly opened = true;
  readonly received: HubMessage[] = [];
  private taken = 0;

  constructor(
    readonly agent: string,
    private readonly store: Store,
  ) {}

  all<Type extends HubMessage['type']>(type: Type) {
    return this.received.filter((message): message is HubMessage<Type> => message.type === type);
  }

  /** The assignments that have come since the last call. */
  assignments() {
    const fresh = this.all('task_assign').slice(this.taken);
    this.taken += fresh.length;
    return fresh;
  }

  say(...messages: SessionMessage[]) {
    return this.store.sessions.receive(this, messages);
  }

  /** Confirms the one assignment that has come. */
  async start() {
    const [assignment, ...more] = this.assignments();
    if (!assignment || more.length > 0)
      throw new Error(`${this.agent} has ${assignment ? 'several' : 'no'} assignments`);
    await this.say({ type: 'wake_result', ...ref(assignment), status: 'success' });
    return assignment;
  }

  async finish(attempt: AttemptRef, report: Partial<AttemptReport> = {}) {
    await this.say({ type: 'task_result', ...ref(attempt), outcome: 'completed', ...report });
    return this.all('result_ack').at(-1)?.accepted;
  }

  async fail(code: string, details: Partial<ReportedFailure> = {}, report: Partial<AttemptReport> = {}) {
    const attempt = await this.start();
    await this.finish(attempt, { outcome: 'failed', failure: { code, message: `${code}!`, ...details }, ...report });
    return attempt;
  }
}

/** A real store whose time the test moves. It sweeps once an hour, or at each step, so no step is an outage. */
export async function openRig(kind: TestStore, flags: Record<string, unknown> = {}) {
  const quiet = { sweep_interval: '1h', heartbeat_interval: '1h', data_dir: tempDir() };
  const settings = loadHubSettings({ flags: { ...quiet, ...(await kind.settings()), ...flags } });
  const real = await openDatabase(settings, systemClock, createLogger('test', 'silent'));
  const cacheDifferences: string[] = [];
  onCleanup(async () => {
    await real.close();
    expect(cacheDifferences.slice(0, 3)).toEqual([]);
  });
  const time = { now: Date.parse('2030-03-10T12:00:00Z') };
  const database: Database = {
    shared: real.shared,
    read: real.read,
    matchTerms: (query, limit) => real.matchTerms(query, limit),
    write: (work, likelyReads) =>
      real.write(async (transaction) => {
        const outcome = await work({ ...transaction, now: time.now });
        await checkCache(outcome, transaction, (difference) => cacheDifferences.push(difference));
        return outcome;
      }, likelyReads),
    snapshot: (work) => real.snapshot((transaction) => work({ ...transaction, now: time.now })),
    onAnnouncement: () => {},
    close: () => real.close(),
  };

  /** Another hub, or the same one restarted. */
  function openHub(changes: Partial<typeof settings> = {}) {
    const store = createStore(database, { ...settings, ...changes }, systemClock);
    const agents = new Map<string, Agent>();
    let isDue = false;
    store.subscribe(({ messages, sweepInMs }) => {
      isDue ||= sweepInMs === 0;
      for (const [id, forSession] of messages)
        agents.get(id)?.received.push(...forSession.map((each) => JSON.parse(encodeOutgoing(each))));
    });

    async function sweep() {
      do {
        isDue = false;
        await store.sessions.sweep(() => [...agents.values()]);
      } while (isDue);
      await store.sessions.monitor();
    }

    async function greet(name: string, hello: Hello = {}) {
      const agent = new Agent(name, store);
      const offer = { slots: 1, runners: [], allow_commands: true, instance_id: name, ...hello };
      agents.set(agent.id, agent);
      const greeting = await store.sessions.open(agent, { type: 'hello', protocol: 1, name, ...offer });
      if (greeting !== 'opened') throw new Error(greeting);
      return agent;
    }

    return {
      store,
      sweep,
      greet,
      async connect(name: string, hello: Hello = {}, attempts: ReportEntry[] = []) {
        const agent = await greet(name, hello);
        await agent.say({ type: 'state_report', attempts });
        return agent;
      },
      async disconnect(agent: Agent) {
        agents.delete(agent.id);
        await store.sessions.close(agent);
      },
      async pass(duration: string) {
        for (let left = parseDuration(duration); left > 0; left -= 3_600_000) {
          time.now += Math.min(left, 3_600_000);
          await sweep();
        }
      },
      async submit(input: TaskInput) {
        const [answer] = await store.tasks.submit([input], 'tester');
        if (!answer || answer instanceof Refusal) throw answer;
        return answer.task.id;
      },
      task: (id: string) => store.tasks.get(id),
      issues: async () => (await store.fleet.overview()).issues,
      async events(id: string) {
        const { seq } = await store.tasks.locate(id);
        return (await new EventRecords(database).ofTask(seq, { limit: 1_000 })).items;
      },
    };
  }

  return { ...openHub(), openHub, database, time, cacheDifferences };
}
