import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { stagingKey } from '../../hub/src/store/outputs/checkpoints.js';
import { createRecords } from '../../hub/src/store/records.js';
import type { CheckpointPart, Manifest } from '../../shared/src/checkpoint.js';
import { systemClock } from '../../shared/src/clock.js';
import type { AttemptRef } from '../../shared/src/messages.js';
import type { AttemptReport } from '../../shared/src/result.js';
import type { TaskInput } from '../../shared/src/task-spec.js';
import type { TestStore } from '../support/stores.js';
import { manifestOf, type Parts } from './manifest.js';
import { type Agent, openRig, ref } from './rig.js';

export const REPO = 'https://example.com/a.git';
export const TASK: TaskInput = { runner: 'r', workspace: { repo: REPO }, retry_backoff: '0s', max_retries: 9 };
export const OLD = { runners: [{ name: 'r', circuit: false }] };
export const NEW = { ...OLD, capabilities: ['checkpoints'] };

export const failed = (code: string, report: Partial<AttemptReport> = {}): Partial<AttemptReport> => ({
  outcome: 'failed',
  failure: { code, message: '' },
  ...report,
});
export const usage = (output_tokens: number, cost_usd: number) => ({
  input_tokens: 0,
  cached_input_tokens: 0,
  output_tokens,
  cost_usd,
});

/** The store's rig, with what a sidecar does over HTTP. */
export async function openWorkRig(kind: TestStore) {
  const rig = await openRig(kind);
  const records = createRecords(rig.database, rig.store, systemClock);
  const { artifacts, contexts } = records;
  const recordOf = (attempt: AttemptRef) => rig.store.tasks.attempt(ref(attempt));
  const bytesOf = (content: string) => Readable.from([Buffer.from(content)]);
  const contextOf = async (attempt: AttemptRef) => contexts.get(await recordOf(attempt));
  const commit = (attempt: AttemptRef, manifest: Manifest) => rig.store.tasks.saveCheckpoint(ref(attempt), manifest);
  let sequence = 0;

  async function stage(attempt: AttemptRef, parts: Parts) {
    for (const [part, content] of Object.entries(parts)) {
      await artifacts.save(stagingKey(await recordOf(attempt), part as CheckpointPart), 0, bytesOf(content));
    }
  }

  async function save(attempt: AttemptRef, parts: Parts, more: Partial<Manifest> = {}) {
    await stage(attempt, parts);
    return commit(attempt, { ...manifestOf(++sequence, parts), ...more });
  }

  async function fetchPart(attempt: AttemptRef, index: number, part: CheckpointPart) {
    const row = await contexts.part(await recordOf(attempt), index, part);
    return row && text(artifacts.read(row));
  }

  return {
    ...rig,
    records,
    stage,
    commit,
    save,
    contextOf,
    fetchPart,
    /** Plays the agent's next attempt: it saves `parts`, and ends as `report` says. */
    async work(agent: Agent, parts: Parts, report: Partial<AttemptReport> = {}) {
      const attempt = await agent.start();
      await save(attempt, parts);
      await agent.finish(attempt, report);
      return attempt;
    },
    /** The patch of each source, as the attempt's sidecar would fetch it. */
    async startOf(attempt: AttemptRef) {
      const { sources } = await contextOf(attempt);
      return Promise.all(sources.map((_, index) => fetchPart(attempt, index, 'patch')));
    },
    async upload(attempt: AttemptRef, name: string, content: string, declaredBytes = 0) {
      const { taskSeq, generation } = await recordOf(attempt);
      return artifacts.save({ taskSeq, generation, name }, declaredBytes, bytesOf(content));
    },
    async download(attempt: AttemptRef, name: string) {
      const row = await artifacts.find((await recordOf(attempt)).taskSeq, attempt.generation, name);
      return row && text(artifacts.read(row));
    },
    /** The content of every artifact and part in the store. */
    async storedBytes() {
      const rows = await rig.database.read.all<{ bytes: Buffer }>('SELECT bytes FROM artifact_chunks');
      return rows.map(({ bytes }) => String(bytes)).sort();
    },
    /** The sidecar goes away, and stays away until the hub has given up on its attempts. */
    async lose(agent: Agent) {
      await rig.disconnect(agent);
      await rig.pass('11m');
    },
  };
}
