import { copyFile } from 'node:fs/promises';
import { systemClock as clock } from '../../shared/src/clock.js';
import { createLogger } from '../../shared/src/node/logger.js';
import { AttemptFolder } from '../../sidecar/src/execution/attempt-folder.js';
import { Secrets } from '../../sidecar/src/output/secrets.js';
import { Supervisor } from '../../sidecar/src/process/supervisor.js';
import { ownMessage } from '../../sidecar/src/publishing/own-branch.js';
import { Recorder } from '../../sidecar/src/workspace/recorder.js';
import { StartingPoint } from '../../sidecar/src/workspace/starting-point.js';
import { cleanEnv, onCleanup, tempDir } from '../support/index.js';

/** The sidecar's git code on real repositories, with no hub and no sidecar. */
export function openBench() {
  const dataDir = tempDir();
  const processes = new Supervisor(dataDir, 100, createLogger('test', 'silent', false));
  onCleanup(() => processes.close());
  const masker = new Secrets([]).masker();
  const access = { processes, env: cleanEnv(), masker, sidecar: 'bench', signal: new AbortController().signal };
  const host = { dataDir, clock, startFolder: dataDir };

  /** `earlier` is the recording to carry on from. */
  async function attempt(repo: string, ref: { task_id: string; generation: number }, earlier?, workspace = {}) {
    const folder = AttemptFolder.of(dataDir, ref);
    const source = earlier && {
      ...{ task_id: ref.task_id, name: null, generation: ref.generation - 1, has_patch: true },
      base_commit: earlier.work.base_commit,
      checkpoint: { sequence: 1, work: earlier.work, session: null },
      download: (part, file) => copyFile(earlier.files[part], file),
    };
    const request = {
      workspace: { repo, ...workspace },
      taskId: ref.task_id,
      folder,
      ontoRef: false,
      buildsOnOthers: false,
    };
    const start = { ...request, sources: source ? [source] : [], continues: source && 'interrupted' };
    const { checkout } = await new StartingPoint(access, host, { say() {}, warn() {} }, start).make();
    const rules = {
      message: ownMessage({ ...ref, task: { prompt: 'Work' } }, masker),
      alwaysSigns: ref.generation > 1,
      dropsToolFiles: workspace.setup_changes === 'drop',
    };
    const recorder = new Recorder(host, folder, checkout, rules);
    return { ref, checkout, recorder, record: (isLast = false) => recorder.record(access, isLast) };
  }
  return { access, attempt };
}
