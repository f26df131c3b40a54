import type { VNode } from 'preact';
import type { Attempt, Checkpoint, Task } from '../../../shared/client/index.js';
import { changesText } from '../../../shared/client/result-text.js';
import { asideTitle, unsavedWork, whyNotFinal } from '../../../shared/client/saved-work.js';
import { shortId } from '../../../shared/client/short-id.js';
import { fetchedRef } from '../../../shared/src/checkpoint.js';
import { formatBytes } from '../../../shared/src/limits.js';
import { PATCH_ARTIFACT } from '../../../shared/src/statuses.js';
import { followInPlace, type Params, replaceAddress, taskHref } from '../app/route.js';
import { Download } from '../controls/action.js';
import { words } from '../controls/format.js';
import { Empty, InSteps, Notice, Panel, Pending } from '../controls/layout.js';
import { Segments } from '../controls/segments.js';
import { Ago } from '../controls/time.js';
import { type Annotations, DiffView } from '../diff/diff-view.js';
import type { Details } from './details.js';
import { type Scope, type ShownPatch, useShownPatch } from './shown-patch.js';

interface AttemptProps {
  task: Task;
  attempt: Attempt;
  attempts: Attempt[];
}

interface PatchProps extends AttemptProps {
  patch: ShownPatch;
  onScope(scope: Scope): void;
  annotations?: Annotations;
}

/** An attempt that changed nothing leaves an empty patch, so a missing one always has another cause. */
function NoPatch({ task, attempt, attempts }: AttemptProps): VNode {
  if (task.spec.land) {
    return (
      <Empty title="A landing has no patch of its own">
        <a href={taskHref(task.spec.land.task_id, { tab: 'patch' })}>See the patch of its work</a>
      </Empty>
    );
  }
  if (!task.spec.workspace) {
    return (
      <Empty title="This task has no workspace">
        <p>
          What a task with a <code>workspace</code> changes in its checkout is shown here.
        </p>
      </Empty>
    );
  }
  const isOpen = attempt.outcome === null;
  const earlier = attempts.findLast(
    ({ generation, checkpoint }) => generation < attempt.generation && checkpoint?.work,
  );
  return (
    <Empty title={isOpen ? 'No checkpoint yet' : 'This attempt left no patch'}>
      {isOpen && (
        <p>Its work appears here when the sidecar first saves it. An older sidecar does so only at the end.</p>
      )}
      {unsavedWork(attempt) && <p>{unsavedWork(attempt)?.message}</p>}
      {earlier && (
        <a href={taskHref(task.id, { tab: 'patch', attempt: String(earlier.generation) })} onClick={followInPlace}>
          See what attempt {earlier.generation} saved
        </a>
      )}
    </Empty>
  );
}

function whyEmpty(attempt: Attempt, scope: Scope): string {
  if (attempt.checkpoint && whyNotFinal(attempt)) return "This checkpoint's patch is empty";
  if (attempt.outcome === null) return 'No changes so far; the attempt is still running';
  if (scope === 'step') return 'This step changed nothing';
  return attempt.checkpoint?.work?.asides.length ? 'The patch is empty' : 'No changes';
}

function Changes(props: PatchProps): VNode {
  const { artifact, scope, content, error, download } = props.patch;
  if (!artifact) return <NoPatch {...props} />;
  if (!content) return <Pending error={error} />;
  if (content.bytes === 0) return <Empty title={whyEmpty(props.attempt, scope)} />;
  const button = <Download name={scope === 'step' ? 'step.patch' : PATCH_ARTIFACT} load={download} />;
  if (content.text === undefined) {
    return <Empty title={`This patch of ${formatBytes(content.bytes)} is too large to show`}>{button}</Empty>;
  }
  return (
    <DiffView key={scope} patch={content.text} annotations={props.annotations}>
      {button}
    </DiffView>
  );
}

function ScopeChoice({ attempt, patch, onScope }: PatchProps): VNode | null {
  if (patch.hasOwnPart) {
    const choices = { whole: 'Whole diff', step: 'Last step' };
    return <Segments label="Part of the work" choices={choices} chosen={patch.scope} onChoose={onScope} />;
  }
  const own = attempt.result?.own_changes;
  if (!own || !patch.artifact) return null;
  return <p class="muted">This is the whole diff. No diff was saved of this step's own part: {changesText(own)}.</p>;
}

function SetAside({
  taskId,
  checkpoint: { generation, work },
}: {
  taskId: string;
  checkpoint: Checkpoint;
}): VNode | null {
  if (!work?.asides.length) return null;
  return (
    <Panel title="Set aside">
      <div class="asides">
        <p class="padded">
          This work is saved, and is not in the patch. To get it, run this in a clone:{' '}
          <code>{`muster fetch ${shortId(taskId)} --generation ${generation}`}</code>
        </p>
        <InSteps items={work.asides} step={10} noun="refs">
          {(asides) => (
            <ul>
              {asides.map((aside) => (
                <li key={aside.ref}>
                  {asideTitle(aside).replace(/^./, words)}
                  <code class="muted">{fetchedRef(taskId, generation, aside.ref)}</code>
                </li>
              ))}
            </ul>
          )}
        </InSteps>
      </div>
    </Panel>
  );
}

export function PatchView(props: PatchProps): VNode {
  const { task, attempt } = props;
  const { checkpoint } = attempt;
  const reason = whyNotFinal(attempt);
  return (
    <div class="stack">
      {checkpoint?.work && reason && (
        <Notice state={attempt.outcome === null ? 'running' : 'warning'} title="This is a checkpoint">
          <p>
            It was saved <Ago time={checkpoint.saved_at} />; {reason}.
          </p>
        </Notice>
      )}
      {checkpoint && <SetAside taskId={task.id} checkpoint={checkpoint} />}
      <ScopeChoice {...props} />
      <Changes {...props} />
    </div>
  );
}

export function PatchTab({ details, attempt, params }: { details: Details; attempt: Attempt; params: Params }): VNode {
  const { task, attempts } = details;
  const patch = useShownPatch(details, params.diff === 'step' ? 'step' : 'whole');
  const onScope = (scope: Scope): void =>
    replaceAddress(taskHref(task.id, { ...params, diff: scope === 'step' ? scope : undefined }));
  return <PatchView task={task} attempt={attempt} attempts={attempts} patch={patch} onScope={onScope} />;
}
