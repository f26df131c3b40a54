// Says whose work the diff holds, and what it does not show.
import type { VNode } from 'preact';
import type { Task } from '../../../shared/client/index.js';
import { earlierSteps, stepRemark } from '../../../shared/client/landing-scope.js';
import { shortId } from '../../../shared/client/short-id.js';
import { taskTitle } from '../../../shared/src/task-rules.js';
import { taskHref } from '../app/route.js';
import { plural } from '../controls/format.js';
import { InSteps, Notice, Panel } from '../controls/layout.js';
import { Tag } from '../controls/status.js';
import { mayConcern } from '../live/feed.js';
import { useQuery } from '../live/query.js';

export function EarlierWork({ task }: { task: Task }): VNode | null {
  const { data: steps, error } = useQuery(
    task.id,
    (client) => earlierSteps(client, task),
    (hint, known) => known.some(({ id }) => mayConcern(hint, id)),
  );
  if (!steps && error) return <Notice state="warning" title={`Its earlier steps could not be loaded: ${error}`} />;
  if (!steps?.length) return null;
  return (
    <Panel title={`The whole diff holds ${plural(steps.length, 'earlier step')}`}>
      <InSteps items={steps} step={10} noun="steps">
        {(shown) => (
          <ol class="earlier-work" aria-label="Earlier steps">
            {shown.map((step) => (
              <li key={step.id}>
                <code class="muted">{shortId(step.id)}</code>
                <a class="clip linked" href={taskHref(step.id)}>
                  {taskTitle(step.spec)}
                </a>
                {stepRemark(step) && <Tag tone={step.landed ? 'good' : 'warn'}>{stepRemark(step)}</Tag>}
              </li>
            ))}
          </ol>
        )}
      </InSteps>
    </Panel>
  );
}

export function NotShown({ remarks }: { remarks: string[] }): VNode | null {
  if (remarks.length === 0) return null;
  return (
    <Notice state="warning" title="Not in the diff below">
      {remarks.map((remark) => (
        <p key={remark}>{remark}</p>
      ))}
    </Notice>
  );
}
