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

export function target(measure, values, unit, { atLeast, atMost }) {
  const isMet = atLeast === undefined ? median(values) <= atMost : median(values) >= atLeast;
  const wanted = atLeast === undefined ? `≤ ${atMost}${unit}` : `≥ ${atLeast}${unit}`;
  return [measure, wanted, spread(values, unit), isMet ? 'met' : '**missed**'];
}

export function printTable(head, rows) {
  const lines = [head, head.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`);
  console.log(`\n${lines.join('\n')}\n`);
}
