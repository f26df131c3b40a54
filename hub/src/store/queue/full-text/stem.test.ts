import { expect, it } from 'vitest';
import { stem } from './stem.js';

const FAMILIES =
  `add adds added adding, try tries tried trying, retry retries retried, queue queues queued queuing queueing,
  status statuses, alias aliases aliased, succeed succeeds succeeded, exceed exceeded, embed embeds embedded embedding,
  focus focuses focused, free frees freed freeing, need needs needed, die dies died dying, tie ties tying, bus buses,
  go goes going, use uses used using, cache caches cached caching, fix fixes fixed, pass passes passed, parse parses parsed,
  stop stops stopped stopping, log logs logged, diff diffs diffed, file files filed, fill fills filled, hope hoped, hop hopped,
  cancel cancels canceled cancelled, migrate migrated migrating migration migrations, connect connected connection,
  deploy deploys deployed deploying deployment, key keys, cookie cookies, process processes processed, release releases released,
  create creates created, value values, commit commits committed, crash crashes crashed, index indexes indexed, run runs running,
  write writes writing, string strings, note notes noted, not, close closes closed, agree agrees agreed, copy copies copied`
    .split(',')
    .map((family) => family.trim().split(' '));

it('gives the forms of a word one stem', () => {
  expect(FAMILIES.filter((forms) => new Set(forms.map(stem)).size > 1).map((forms) => forms.map(stem))).toEqual([]);
});

it('keeps different words apart', () => {
  expect(new Set(FAMILIES.map(([word]) => stem(word))).size).toBe(FAMILIES.length);
});
