import { expect, it } from 'vitest';
import { describeConformance } from '../support/stores.js';
import { openRig } from './rig.js';

describeConformance("the rig's check of the cache", (kind) => {
  it.each([
    ["UPDATE tasks SET runner = 'other' WHERE seq = 1", /^1 of tasks is cached as .*"shell".* stored as .*"other"/],
    [`UPDATE agents SET state = replace(state, '"slots":1', '"slots":2')`, /^agent a is cached as .*"slots":1/],
    ['DELETE FROM agents', /^agent a is cached as .* stored as null/],
    ['UPDATE routes SET head_seq = 3', /^task 2 is ready, but its stored route begins at/],
    ['UPDATE tasks SET priority = 1 WHERE seq = 2', /^task 2 is ready, but its cached route begins at/],
  ])("notices this behind the hub's back: %s", async (statement, difference) => {
    const rig = await openRig(kind);
    await rig.connect('a');
    for (const _ of [1, 2]) await rig.submit({ command: 'true' });
    expect(rig.cacheDifferences).toEqual([]);

    await rig.database.write((sql) => sql.run(statement));
    await rig.store.sessions.dispatch();
    expect(rig.cacheDifferences.splice(0)).toContainEqual(expect.stringMatching(difference));
  });
});
