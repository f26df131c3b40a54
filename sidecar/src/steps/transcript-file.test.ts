import { appendFileSync, readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { expect, it } from 'vitest';
import { systemClock } from '../../../shared/src/clock.js';
import { LIMITS } from '../../../shared/src/limits.js';
import { tempDir } from '../../../test/support/index.js';
import { AttemptFolder } from '../execution/attempt-folder.js';
import { Masker } from '../output/masker.js';
import { TranscriptFile } from './transcript-file.js';

function open(folder = AttemptFolder.of(tempDir(), { task_id: 'a', generation: 1 })) {
  const transcript = new TranscriptFile(folder, { masker: new Masker(['hunter2']), say() {} }, systemClock);
  const add = (text) => transcript.add({ iteration: 1, kind: 'tool_result', text });
  const packed = async () => gunzipSync(readFileSync((await transcript.pack()).file));
  const entries = async () =>
    String(await packed())
      .trimEnd()
      .split('\n')
      .map((line) => JSON.parse(line));
  return { folder, add, packed, entries };
}

it('cuts the middle out of a long text, between characters and after masking it', async () => {
  const { add, entries } = open();
  const half = LIMITS.transcriptEntryBytes / 2;
  add(`${'a'.repeat(half - 4)}hunter2${'é'.repeat(half)}.`);

  const [{ text, omitted_bytes }] = await entries();
  expect(text).toMatch(/^a+\[mas\n…\né+\.$/);
  expect(omitted_bytes).toBe(half + 6);
});

it('stays within its limit, keeps the last words after a flood, and says where it ends', {
  tags: ['slow'],
}, async () => {
  const { add, packed, entries } = open();
  for (let count = 0; count < 100; count++) add('x'.repeat(LIMITS.transcriptEntryBytes));
  add('the answer');
  expect((await entries()).at(-1).text).toBe('the answer');

  for (let count = 0; count < 5_000; count++) add('x'.repeat(2_000));
  expect((await packed()).length).toBeLessThanOrEqual(LIMITS.transcriptBytes);
  expect((await entries()).at(-1)).toMatchObject({ kind: 'note', text: expect.stringContaining('ends here') });
});

it('is packed after a restart, without a line that was half written', async () => {
  const { folder, add } = open();
  add('whole');
  appendFileSync(folder.file('transcript.jsonl'), '{"at":');
  expect(await open(folder).entries()).toMatchObject([{ text: 'whole' }]);
});
