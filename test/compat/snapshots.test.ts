import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { describeRelease, releasedFile } from '../support/index.js';

const isObject = (value) => typeof value === 'object' && value !== null;
const isProse = (key, value) => ['description', 'summary'].includes(key) && typeof value === 'string';
const isLonger = (key, before, after) => key === 'maxLength' && after > before;

/** The paths of all that `before` says and `after` does not. The order of a list means nothing. */
function losses(before, after, path = '') {
  if (!isObject(before) || !isObject(after)) return before === after ? [] : [path];
  if (Array.isArray(before)) {
    const isKept = (item) => Object.values(after).some((each) => losses(item, each).length === 0);
    return before.flatMap((item, index) => (isKept(item) ? [] : [`${path}[${index}]`]));
  }
  return Object.entries(before).flatMap(([key, value]) =>
    isProse(key, value) || isLonger(key, value, after[key]) ? [] : losses(value, after[key], `${path}/${key}`),
  );
}

describeRelease('since the release', () => {
  it.each(['shared/src/__snapshots__/protocol.json', 'test/e2e/__snapshots__/openapi.json'])(
    '%s has only gained',
    (file) => {
      const [released, current] = [releasedFile(file), readFileSync(file, 'utf8')].map((text) => JSON.parse(text));
      expect(losses(released, current)).toEqual([]);
      expect(losses(current, released)).not.toEqual([]);
    },
  );
});
