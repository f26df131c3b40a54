import type { VNode } from 'preact';
import type { Artifact } from '../../../shared/client/index.js';
import { formatBytes } from '../../../shared/src/limits.js';
import { Download } from '../controls/action.js';
import { Empty, InSteps } from '../controls/layout.js';

interface ArtifactProps {
  taskId: string;
  artifact: Artifact;
}

function DownloadArtifact({ taskId, artifact: { name, generation } }: ArtifactProps): VNode {
  return (
    <Download name={name.split('/').at(-1) ?? name} load={(client) => client.artifact(taskId, name, { generation })} />
  );
}

export function ArtifactsTab(props: { taskId: string; artifacts: Artifact[]; isOpen: boolean }): VNode {
  const { taskId, artifacts, isOpen } = props;
  if (artifacts.length === 0) {
    return (
      <Empty title={isOpen ? 'No artifacts yet' : 'No artifacts'}>
        <p>
          Files that match the globs in a task's <code>artifacts</code> are kept when an attempt ends.
        </p>
      </Empty>
    );
  }
  const row = (artifact: Artifact): VNode => (
    <tr key={artifact.name}>
      <td>
        <code>{artifact.name}</code>
      </td>
      <td class="wide-only muted" title={artifact.sha256}>
        <code>{artifact.sha256.slice(0, 16)}</code>
      </td>
      <td class="number">{formatBytes(artifact.size_bytes)}</td>
      <td class="number">
        <DownloadArtifact taskId={taskId} artifact={artifact} />
      </td>
    </tr>
  );
  return (
    <div class="panel">
      <InSteps items={artifacts} step={200} noun="artifacts">
        {(shown) => (
          <table>
            <thead>
              <tr>
                <th>Name</th>
                <th class="long wide-only">SHA-256</th>
                <th class="number short">Size</th>
                <th class="medium" aria-label="Download" />
              </tr>
            </thead>
            <tbody>{shown.map(row)}</tbody>
          </table>
        )}
      </InSteps>
    </div>
  );
}
