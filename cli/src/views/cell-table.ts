import type { Comparison, RankedCell } from '../../../shared/client/cells.js';
import { changesText, listedChanges } from '../../../shared/client/result-text.js';
import { formatRoughly } from '../../../shared/src/duration.js';
import { type Column, section, table } from '../output/table.js';
import { counted, oneLine } from '../output/text.js';
import { cost, shortId, statusStyle } from './values.js';

const SHOWN_CELLS = 100;

function changesOf({ task }: RankedCell): string | undefined {
  const changes = listedChanges(task);
  return changes && changesText(changes);
}

/** A matrix's cells side by side, and an empty line. */
export function cellTable({ name, keys, cells }: Comparison): string[] {
  const values = keys.map(
    (key, place): Column<RankedCell> => ({
      title: oneLine(key).toUpperCase(),
      text: ({ shown }) => shown[place],
      maxWidth: 40,
    }),
  );
  const verdicts: Column<RankedCell>[] = cells.some(({ task }) => task.review)
    ? [{ title: 'VERDICT', text: ({ task }) => task.review?.verdict }]
    : [];
  const lines = table(cells.slice(0, SHOWN_CELLS), [
    { title: 'ID', text: ({ task }) => shortId(task.id) },
    ...values,
    { title: 'STATUS', text: ({ task }) => task.status, style: ({ task }) => statusStyle(task) },
    { title: 'CHECKS', text: ({ checks }) => checks },
    { title: 'WARNINGS', text: ({ warnings }) => warnings.join(', '), maxWidth: 40 },
    { title: 'CHANGES', text: changesOf },
    { title: 'COST', text: ({ task }) => cost(task.usage) },
    { title: 'TIME', text: ({ timeMs }) => (timeMs === undefined ? undefined : formatRoughly(timeMs)) },
    ...verdicts,
  ]);
  const more =
    cells.length > SHOWN_CELLS ? [`${counted(cells.length - SHOWN_CELLS, 'more cell')}; --json has all`] : [];
  return [
    ...section(`${oneLine(name)}: ${counted(cells.length, 'cell')}, best first`, [...lines, ...more]).slice(1),
    '',
  ];
}
