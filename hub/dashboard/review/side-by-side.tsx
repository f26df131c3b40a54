// The cells of the matrix that the shown task is of.
import type { VNode } from 'preact';
import { comparisonAround, type RankedCell } from '../../../shared/client/cells.js';
import type { Task } from '../../../shared/client/index.js';
import { listedChanges } from '../../../shared/client/result-text.js';
import { followInPlace } from '../app/route.js';
import { ChangeTotals } from '../controls/changes.js';
import { cost, duration, NONE, plural, words } from '../controls/format.js';
import { InSteps, Notice, Panel } from '../controls/layout.js';
import { FoldedOnPhone } from '../controls/phone.js';
import { Status, Tag } from '../controls/status.js';
import { mayConcern } from '../live/feed.js';
import { useQuery } from '../live/query.js';
import type { Reading } from './reading.js';

const CELLS_AT_FIRST = 12;

function CellRow({ cell, reading }: { cell: RankedCell; reading: Reading }): VNode {
  const { task, shown, checks, warnings, timeMs } = cell;
  const changes = listedChanges(task);
  const isShown = task.id === reading.shownId;
  return (
    <tr class={isShown ? 'shown' : undefined}>
      <td>
        <a class="row-link" href={reading.addressOf(task.id)} aria-current={isShown} onClick={followInPlace}>
          {shown.join(', ')}
        </a>
      </td>
      <td data-title="Status">
        <Status state={task.review?.verdict ?? task.status} />
      </td>
      <td data-title="Checks">
        {checks ? <Tag tone={checks === 'passed' ? 'good' : 'bad'}>{words(checks)}</Tag> : NONE}
      </td>
      <td data-title="Warnings">
        {warnings.length === 0 && NONE}
        {[...new Set(warnings)].map((code) => (
          <Tag key={code} tone="warn">
            {words(code)}
          </Tag>
        ))}
      </td>
      <td data-title="Changes">{changes ? <ChangeTotals changes={changes} /> : NONE}</td>
      <td data-title="Cost" class="number">
        {cost(task.usage)}
      </td>
      <td data-title="Time" class="number">
        {duration(timeMs ?? null)}
      </td>
    </tr>
  );
}

export function SideBySide({ task, reading }: { task: Task; reading: Reading }): VNode | null {
  const { data, error } = useQuery(
    task.id,
    (client) => comparisonAround(client, task),
    (hint, known) => !!known?.cells.some((cell) => mayConcern(hint, cell.task.id)),
  );
  if (!data && error) return <Notice state="warning" title={`The other cells could not be loaded: ${error}`} />;
  if (!data || data.cells.length < 2) return null;
  return (
    <FoldedOnPhone summary={`Compare ${plural(data.cells.length, 'cell')}`}>
      <Panel title="Side by side" aside={<span class="muted">{plural(data.cells.length, 'cell')}, best first</span>}>
        <InSteps items={data.cells} step={CELLS_AT_FIRST} noun="cells">
          {(cells) => (
            <table class="cells" aria-label="Side by side">
              <thead>
                <tr>
                  <th>{words(data.keys.join(', '))}</th>
                  <th>Status</th>
                  <th>Checks</th>
                  <th>Warnings</th>
                  <th>Changes</th>
                  <th class="number">Cost</th>
                  <th class="number">Time</th>
                </tr>
              </thead>
              <tbody>
                {cells.map((cell) => (
                  <CellRow key={cell.task.id} cell={cell} reading={reading} />
                ))}
              </tbody>
            </table>
          )}
        </InSteps>
      </Panel>
    </FoldedOnPhone>
  );
}
