// The sidecar's own checkpoint code on a real checkout, in this process. In place of the hub, uploads are counted.
import { execFile, execFileSync } from 'node:child_process';
import { appendFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { BUILD, makeFolder, removeFolder } from '../servers.js';
import { interleave, paired, printTable, spread, target } from '../table.js';

const FILES = 10_000;
const EDITED = 20;
const REPEATS = 20;

const built = (path) => import(join(BUILD, `${path}.js`));
const fileName = (n) => join(`folder-${n % 100}`, `file-${n}.txt`);

function makeRepository(folder, env) {
  for (let n = 0; n < FILES; n++) {
    mkdirSync(join(folder, fileName(n), '..'), { recursive: true });
    writeFileSync(join(folder, fileName(n)), `line of file ${n}\n`.repeat(100));
  }
  const commit = 'git -c user.name=Bench -c user.email=bench@localhost -c gc.auto=0 commit -qm Files';
  execFileSync('sh', ['-c', `git init -q && git add . && ${commit}`], { cwd: folder, env });
}

async function openCheckout(dataDir, repo, env) {
  const { systemClock: clock } = await built('shared/src/clock');
  const { createLogger } = await built('shared/src/node/logger');
  const { AttemptFolder } = await built('sidecar/src/execution/attempt-folder');
  const { Secrets } = await built('sidecar/src/output/secrets');
  const { Supervisor } = await built('sidecar/src/process/supervisor');
  const { Checkpoints } = await built('sidecar/src/steps/checkpoints');
  const { Recorder } = await built('sidecar/src/workspace/recorder');
  const { StartingPoint } = await built('sidecar/src/workspace/starting-point');

  const processes = new Supervisor(dataDir, 100, createLogger('bench', 'silent', false));
  const { signal } = new AbortController();
  const access = { processes, env, masker: new Secrets([]).masker(), sidecar: 'bench', signal };
  const host = { dataDir, clock, startFolder: dataDir };
  const folder = AttemptFolder.of(dataDir, { task_id: 'bench', generation: 1 });
  const request = { workspace: { repo }, taskId: 'bench', folder, sources: [] };
  const { checkout } = await new StartingPoint(access, host, { say() {}, warn() {} }, request).make();
  const recorder = new Recorder(host, folder, checkout, { message: 'Work' });
  const sent = { requests: 0 };
  const count = async () => void sent.requests++;
  const subject = {
    folder,
    session: { pack() {} },
    transcript: { pack() {} },
    baseline() {},
    record: () => recorder.record(access, false),
    nextSequence: () => 1,
  };
  const checkpoints = new Checkpoints({}, { host, hub: { uploadPart: count, saveCheckpoint: count } }, subject);
  return { folder: checkout.folder, sent, save: () => checkpoints.save(signal, false), close: () => processes.close() };
}

async function meanMs(step) {
  const began = performance.now();
  for (let n = 0; n < REPEATS; n++) await step();
  return (performance.now() - began) / REPEATS;
}

export async function measure({ rounds }) {
  const [repo, dataDir] = [makeFolder(), makeFolder()];
  const env = { PATH: process.env.PATH, HOME: dataDir };
  makeRepository(repo, env);
  const { folder, sent, save, close } = await openCheckout(dataDir, repo, env);
  const status = () => promisify(execFile)('git', ['status', '--short'], { cwd: folder, env });
  const edit = (n) => appendFileSync(join(folder, fileName(n)), 'edited\n');
  for (let n = 0; n < EDITED; n++) edit(n);
  // Git reads the files that are as new as its index, until it writes that again in a later second.
  await promisify(setTimeout)(1_100);
  await status();
  await save();

  const before = sent.requests;
  const idle = await interleave(rounds, { status: () => meanMs(status), checkpoint: () => meanMs(save) });
  const requests = sent.requests - before;
  const { changed } = await interleave(rounds, { changed: () => meanMs(async () => save(edit(0))) });
  await close();
  for (const each of [repo, dataDir]) removeFolder(each);
  printTable(
    [`${FILES} files, ${EDITED} of them edited`, 'time'],
    [
      ['`git status`', spread(idle.status, ' ms')],
      ['a checkpoint with no change', spread(idle.checkpoint, ' ms')],
      ['a checkpoint after an edit, without its upload', spread(changed, ' ms')],
    ],
  );
  return [
    target('a checkpoint with no change, over `git status`', paired(idle.checkpoint, idle.status), '×', { atMost: 2 }),
    target('requests to the hub for such checkpoints', [requests], '', { atMost: 0 }),
  ];
}
