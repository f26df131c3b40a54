import { join } from 'node:path';
import { expect, it } from 'vitest';
import { createRepository, openRepository } from '../e2e/fixtures/repository.js';
import { onTerminal } from '../e2e/fixtures/terminal.js';
import { freePort, startProcess, tempDir, tempFile, until } from '../support/index.js';
import { runThenAnswer } from './observations.js';
import { startRealHub } from './real-fleet.js';

const LINES = (first: string, last: string) => `${first}\n// one\n// two\n// three\n${last}\n`;
const TEST = "require('node:assert').equal(require('./src/date.js').days, 366);\n";

it.each(['claude', 'codex'])(
  'goes from init to apply with the real %s, on a sidecar that shares no disk',
  async (preset) => {
    const { model, hub, addSidecar } = await startRealHub(preset);
    const manifest = JSON.stringify({ name: 'dates', scripts: { test: 'node test.js' } });
    const origin = createRepository({
      'package.json': manifest,
      'test.js': '',
      'src/date.js': LINES('exports.days = 365;', ''),
    });
    const port = await freePort();
    startProcess(['git', 'daemon', '--listen=127.0.0.1', `--port=${port}`, '--export-all', origin.path]);
    const clone = openRepository(tempDir());
    await until(() => clone.git('clone', `git://127.0.0.1:${port}${origin.path}`, '.') === '');
    const hide = 'for folder in "$1" "$2" "$3"; do mount -t tmpfs none "$folder" || exit; done; shift 3; exec "$@"';
    await addSidecar({}, undefined, [
      'unshare',
      '--mount',
      'sh',
      '-c',
      hide,
      'sh',
      origin.path,
      clone.path,
      hub.dataDir,
    ]);
    clone.commit({ 'test.js': TEST });
    tempFile('src/date.js', LINES('exports.days = 365;', '// mine, and not committed'), clone.path);
    const inSubfolder = { cwd: join(clone.path, 'src') };
    async function muster(...args: string[]) {
      const ran = await hub.cli(args, inSubfolder);
      expect(ran.code, ran.stderr).toBe(0);
      return ran;
    }

    await muster('init');
    model.script = runThenAnswer(`test ! -e ${clone.path}/src && grep -q 366 test.js && sed -i s/365/366/ src/date.js`);
    await muster('run', '--local-changes', 'Fix the failing date test');
    const review = onTerminal(hub, ['review'], inSubfolder);
    await review.shows(
      /1 file \+1 -1.*Fix the failing date test.*All done.*passed +npm test.*\+exports\.days = 366;.*\na accept/s,
    );
    review.type('a');
    await review.exited;
    await muster('apply', 'last');
    expect(clone.read('src/date.js')).toBe(LINES('exports.days = 366;', '// mine, and not committed'));

    const asked = model.requests.length;
    const tip = origin.commit({ NEWS: 'newer\n' });
    const caughtUp = JSON.parse((await muster('follow-up', 'last', '--ref', 'trunk', '--wait', '--json')).stdout);
    expect([caughtUp.result.base_commit, model.requests.length]).toEqual([tip, asked]);
    await muster('follow-up', 'last', '--wait', 'And once more');
    expect(JSON.stringify(model.requests[asked].body)).toMatch(/Fix the failing date test.*sed -i.*And once more/s);
  },
);
