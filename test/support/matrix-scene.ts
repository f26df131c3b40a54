import type { TestHub } from './index.js';
import { startPeer } from './index.js';

const changes = (insertions: number) => ({ files: 1, insertions, deletions: 1, paths: ['a.js'] });
const passed = { verification: { passed: true, checks: [] }, changes: changes(5) };
const warned = (code: string) => ({ ...passed, changes: changes(1), warnings: [{ code, message: code }] });

/** Best first. Each loses to the one before it by one figure, and would win by a later one. */
const ENDS = {
  cheap: { result: passed, usage: { cost_usd: 1 } },
  dear: { result: passed, usage: { cost_usd: 2 } },
  large: { result: { ...passed, changes: changes(90) }, usage: { cost_usd: 0.5 } },
  noted: { result: warned('setup_changed_files'), usage: { cost_usd: 0.4 } },
  doubted: { result: warned('tests_weakened'), usage: { cost_usd: 0.3 } },
  red: { outcome: 'partial_pass', result: { verification: { passed: false, checks: [] }, changes: changes(0) } },
};
export const BEST_FIRST = Object.keys(ENDS);

/** A batch of one matrix whose cells have ended, and whose models say how. */
export async function endedMatrix(hub: TestHub): Promise<string> {
  const peer = await startPeer(hub, { runners: [{ name: 'claude' }] });
  const model = BEST_FIRST.toSorted();
  const { id, task_ids } = await hub.client.submitBatch({
    tasks: [{ name: 'dates', prompt: 'Mend the date test', matrix: { runner: ['claude'], model } }],
  });
  for (const _ of model) {
    const attempt = await peer.accept();
    await peer.finish(attempt, ENDS[model[task_ids.indexOf(attempt.task_id)]]);
  }
  return id;
}
