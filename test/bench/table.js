export function median(values) {
  const sorted = values.toSorted((first, second) => first - second);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

const rounded = (value) => Number(value.toPrecision(3)).toLocaleString('en-US');

/** The median, and the range when there are several values. */
export function spread(values, unit = '') {
  const range = values.length > 1 ? ` (${rounded(Math.min(...values))}–${rounded(Math.max(...values))})` : '';
  return `${rounded(median(values))}${unit}${range}`;
}

/** Each round's value over the same round's baseline. */
export const paired = (values, baseline) => values.map((value, round) => value / baseline[round]);

/** Runs each of `steps` once a round, in the reverse order every other round, and gives the results of each by name. */
export async function interleave(rounds, steps) {
  const names = Object.keys(steps);
  const results = Object.fromEntries(names.map((name) => [name, []]));
  for (let round = 0; round < rounds; round++) {
    for (const name of round % 2 ? names.toReversed() : names) {
      results[name].push(await steps[name]());
      const short = (_key, value) => (typeof value === 'number' ? Number(value.toPrecision(4)) : value);
      console.error(`round ${round + 1}, ${name}: ${JSON.stringify(results[name].at(-1), short)}`);
    }
  }
  return results;
}

export function target(measure, values, unit, { atLeast, atMost }) {
  const isMet = atLeast === undefined ? median(values) <= atMost : median(values) >= atLeast;
  const wanted = atLeast === undefined ? `≤ ${atMost}${unit}` : `≥ ${atLeast}${unit}`;
  return [measure, wanted, spread(values, unit), isMet ? 'met' : '**missed**'];
}

export function printTable(head, rows) {
  const lines = [head, head.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`);
  console.log(`\n${lines.join('\n')}\n`);
}
