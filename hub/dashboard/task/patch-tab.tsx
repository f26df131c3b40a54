import type { VNode } from 'preact';
import type { Artifact, Attempt, Checkpoint, Task } from '../../../shared/client/index.js';
import { asideTitle, unsavedWork, whyNotFinal } from '../../../shared/client/saved-work.js';
import { fetchedRef } from '../../../shared/src/checkpoint.js';
import { formatBytes } from '../../../shared/src/limits.js';
import { followInPlace, taskHref } from '../app/route.js';
import { shortId, words } from '../controls/format.js';
import { Empty, InSteps, Notice, Panel, Pending } from '../controls/layout.js';
import { Ago } from '../controls/time.js';
import { DiffView } from '../diff/diff-view.js';
import { never, useQuery } from '../live/query.js';
import { type ArtifactProps, DownloadArtifact } from './artifacts-tab.js';

const LARGEST_DIFF_BYTES = 8 * 1024 * 1024;

interface PatchProps {
  task: Task;
  attempt: Attempt;
  attempts: Attempt[];
  artifact: Artifact | undefined;
}

function Patch({ taskId, artifact }: ArtifactProps): VNode {
  const { name, generation, sha256 } = artifact;
  const { data, error } = useQuery(
    sha256,
    async (client) => (await client.artifact(taskId, name, { generation })).text(),
    never,
  );
  if (data === undefined) return <Pending error={error} />;
  return (
    <DiffView patch={data}>
      <DownloadArtifact taskId={taskId} artifact={artifact} />
    </DiffView>
  );
}

/** An attempt that changed nothing leaves an empty patch, so a missing one always has another cause. */
function NoPatch({ task, attempt, attempts }: PatchProps): VNode {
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

function Changes(props: PatchProps): VNode {
  const { task, attempt, artifact } = props;
  if (!artifact) return <NoPatch {...props} />;
  if (artifact.size_bytes === 0) {
    if (attempt.checkpoint && whyNotFinal(attempt)) return <Empty title="This checkpoint's patch is empty" />;
    if (attempt.outcome === null) return <Empty title="No changes so far; the attempt is still running" />;
    return <Empty title={attempt.checkpoint?.work?.asides.length ? 'The patch is empty' : 'No changes'} />;
  }
  if (artifact.size_bytes <= LARGEST_DIFF_BYTES) return <Patch taskId={task.id} artifact={artifact} />;
  return (
    <Empty title={`This patch of ${formatBytes(artifact.size_bytes)} is too large to show`}>
      <DownloadArtifact taskId={task.id} artifact={artifact} />
    </Empty>
  );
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

export function PatchTab(props: PatchProps): VNode {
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
      <Changes {...props} />
    </div>
  );
}
