import fc from 'fast-check';
import { expect, it } from 'vitest';
import { z } from 'zod';
import { decodeFrame, packFrames } from './frames.js';
import { HUB_MESSAGES, SIDECAR_MESSAGES } from './messages.js';

const seed = 20_300_102;
const decode = (frame: unknown) => decodeFrame(SIDECAR_MESSAGES, JSON.stringify(frame));
const wake = { type: 'wake_result', task_id: 't', generation: 1, status: 'success' };

it('ignores unknown types and fields', () => {
  expect(decode([{ type: 'constructor' }, { ...wake, extra: 1 }])).toEqual({ messages: [wake] });
});

it('keeps what came before a malformed message, and names its field', () => {
  expect(decode([wake, { ...wake, generation: '1' }, wake])).toEqual({
    messages: [wake],
    error: expect.stringMatching(/^wake_result: generation: must be a number/),
  });
});

it('refuses a frame that is nested too deeply to store', () => {
  const frame = `{"type":"task_result","result":{"data":${'['.repeat(50_000)}${']'.repeat(50_000)}}}`;
  expect(decodeFrame(SIDECAR_MESSAGES, frame).error).toContain('nested');
});

it('never throws, whatever the frame', () => {
  const typed = fc.tuple(fc.constantFrom(...Object.keys(SIDECAR_MESSAGES)), fc.object());
  const frames = fc.oneof(
    fc.string(),
    fc.json(),
    typed.map(([type, rest]) => JSON.stringify({ ...rest, type })),
  );
  const decodes = (frame: string) => Array.isArray(decodeFrame(SIDECAR_MESSAGES, frame).messages);
  fc.assert(fc.property(frames, decodes), { seed, numRuns: 500 });
});

it('unpacks what it packs, in order', () => {
  const line = fc.tuple(fc.string({ unit: 'binary' }), fc.constantFrom(1, 1, 20_000));
  const roundTrip = (lines: [string, number][]) => {
    const log = { type: 'task_log', task_id: 't', generation: 1, stream: 'stdout' };
    const messages = lines.map(([text, times], seq) => ({ ...log, seq, text: text.repeat(times) }));
    expect(
      packFrames(messages.map((message) => JSON.stringify(message))).flatMap(
        (frame) => decodeFrame(SIDECAR_MESSAGES, frame).messages,
      ),
    ).toEqual(messages);
  };
  fc.assert(fc.property(fc.array(line), roundTrip), { seed, numRuns: 30 });
});

it('keeps the messages that peers were written against', async () => {
  const describe = (schemas: object) =>
    Object.fromEntries(
      Object.entries(schemas).map(([type, schema]) => [type, z.toJSONSchema(schema, { io: 'input' })]),
    );
  const protocol = { from_sidecar: describe(SIDECAR_MESSAGES), from_hub: describe(HUB_MESSAGES) };
  await expect(`${JSON.stringify(protocol, null, 1)}\n`).toMatchFileSnapshot('__snapshots__/protocol.json');
});
