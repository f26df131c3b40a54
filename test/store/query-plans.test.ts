import { expect, it } from 'vitest';
import { READY_TASKS_QUERY } from '../../hub/src/store/commit/claim.js';
import { DEPENDENTS_QUERY } from '../../hub/src/store/commit/propagate.js';
import { EARLIER_ATTEMPTS_QUERY } from '../../hub/src/store/commit/starts.js';
import { TASKS_BY_ID_QUERY } from '../../hub/src/store/commit/unit-of-work.js';
import type { SqlParam } from '../../hub/src/store/db/sql.js';
import { RECENT_STEPS_QUERY, STEPS_IN_RANGE_QUERY } from '../../hub/src/store/queue/outcomes.js';
import {
  UNREVIEWED_QUERY,
  WITH_ATTENTION_QUERY,
  WITH_CORE_QUERY,
  WITH_FIRST_GROUP_QUERY,
  WITH_MARK_QUERY,
} from '../../hub/src/store/queue/search-indexes.js';
import { DUE_TASKS_QUERY, NEXT_DUE_QUERY } from '../../hub/src/store/queue/sweep.js';
import { HEIRS_QUERY } from '../../hub/src/store/queue/task-store.js';
import { FOLLOW_UPS_QUERY } from '../../hub/src/store/queue/threads.js';
import { describeStores } from '../support/index.js';
import { openRig } from './rig.js';

const HOT_QUERIES: [string, SqlParam[], RegExp][] = [
  [READY_TASKS_QUERY, ['route', 65], /tasks_ready[\s\S]*(specs USING INTEGER PRIMARY KEY|specs_pkey)/],
  [DUE_TASKS_QUERY, [0, 500], /tasks_due/],
  [NEXT_DUE_QUERY, [], /tasks_due[\s\S]*batches_due/],
  [WITH_ATTENTION_QUERY, [0, 1_000, 64], /tasks_attention/],
  [UNREVIEWED_QUERY, [0, 1_000, 64], /tasks_unreviewed/],
  [RECENT_STEPS_QUERY, [0, 10_001], /tasks_judged[\s\S]*follow_ups( USING INTEGER PRIMARY KEY|_pkey)/],
  [STEPS_IN_RANGE_QUERY, [1, 501], /tasks USING INTEGER PRIMARY KEY|tasks_pkey/],
  [FOLLOW_UPS_QUERY, [[1, 2], 100], /follow_ups_of_task/],
  [WITH_MARK_QUERY, ['agent:a', 0, 1_000, 2], /PRIMARY KEY \(mark=|task_marks_pkey/],
  [WITH_CORE_QUERY, ['abcd', 0, 1_000, 64], /PRIMARY KEY \(core=|short_ids_pkey/],
  [WITH_FIRST_GROUP_QUERY, ['a', 'b'], /PRIMARY KEY \(task_id>|task_ids_pkey/],
  [DEPENDENTS_QUERY, [1, 0, 1_000], /PRIMARY KEY|dependencies_pkey/],
  [HEIRS_QUERY, [[1, 2]], /dependencies USING PRIMARY KEY|dependencies_pkey/],
  [EARLIER_ATTEMPTS_QUERY, [1, 9, 2_000], /artifacts_of_attempt/],
  ['SELECT * FROM tasks WHERE seq = ANY(?)', [[1, 2]], /PRIMARY KEY|tasks_pkey/],
  [
    TASKS_BY_ID_QUERY,
    [['a', 'b']],
    /task_ids USING PRIMARY KEY[\s\S]*tasks USING INTEGER|task_ids_pkey[\s\S]*Index Cond: \(seq = /,
  ],
];

describeStores('the hot queries', (kind) => {
  it('each use their index, with no scan and no sort, in an empty store and in a used one', async () => {
    const rig = await openRig(kind);
    const explain = kind.name === 'sqlite' ? 'EXPLAIN QUERY PLAN' : 'EXPLAIN';
    for (const isUsed of [false, true]) {
      if (isUsed) await rig.store.batches.submit({ tasks: Array(500).fill({ command: 'true' }) }, 'tester');
      for (const [query, params, index] of HOT_QUERIES) {
        const rows = await rig.database.write((sql) =>
          sql.all<Record<string, string>>(`${explain} ${query}`, ...params),
        );
        const plan = rows.map((row) => row.detail ?? row['QUERY PLAN']).join('\n');
        expect(plan, query).toMatch(index);
        expect(plan, query).not.toMatch(
          /SCAN (tasks|task_ids|specs|batches|dependencies|attempts|artifacts|checkpoints)|TEMP B-TREE|Seq Scan|Sort/,
        );
      }
    }
  });
});
