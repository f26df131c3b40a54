import { createHash, randomUUID } from 'node:crypto';
import { appendFileSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { globSync } from 'tinyglobby';
import { describe, expect, it } from 'vitest';
import { systemClock } from '../../../../shared/src/clock.js';
import { tempDir, tempFile } from '../../../../test/support/folders.js';
import type { Host } from '../../execution/host.js';
import { Masker } from '../../output/masker.js';
import { claudeSessions } from './claude-session.js';
import { codexSessions } from './codex-session.js';
import { restoreSession } from './restore-session.js';
import { SessionLedger } from './session-ledger.js';
import { SessionPacker } from './session-packer.js';

const id = randomUUID();
const masker = new Masker(['open-sesame']);
const line = (entry: unknown): string => `${JSON.stringify(entry)}\n`;
const answer = (name: string, output_tokens: number): string =>
  line({ type: 'assistant', message: { id: name, usage: { input_tokens: 100, output_tokens } } });
const totals = (inputTokens: number, outputTokens: number, costUSD: number): string =>
  line({ type: 'cost-state', modelUsage: { sonnet: { inputTokens, outputTokens, costUSD } } });

describe('packing', () => {
  function session(text: string) {
    const home = tempDir();
    const file = tempFile(`projects/any/${id}.jsonl`, text, home);
    return { file, target: join(home, 'packed.gz'), local: { preset: 'claude' as const, home, id } };
  }

  it('takes whole lines of JSON, masks keys and values, and touches nothing while the file stays the same', async () => {
    const untouched = '{"large": 12345678901234567890}\n';
    const { file, target, local } = session(
      `${untouched}{"torn":"open-ses\n{"open-sesame":["open\\u002dsesame"]}\n{"be`,
    );
    const source = { ...local, fromByte: 0, isWorthResuming: true };
    const packer = new SessionPacker(masker);
    const first = await packer.pack(source, target);
    const { ino } = statSync(target);

    expect(gunzipSync(readFileSync(target)).toString()).toBe(`${untouched}{"[masked]":["[masked]"]}\n`);
    expect(first?.session.sha256).toBe(createHash('sha256').update(readFileSync(target)).digest('hex'));
    expect(await packer.pack(source, target)).toBe(first);
    expect(statSync(target).ino).toBe(ino);
    appendFileSync(file, 'gun":1}\n');
    await packer.pack(source, target);
    expect(gunzipSync(readFileSync(target)).toString()).toContain('{"begun":1}\n');
  });

  it('leaves out what a later attempt has added to the file', async () => {
    const own = answer('one', 5);
    const { target, local } = session(own + answer('two', 5));
    await new SessionPacker(masker).pack({ ...local, bytes: own.length }, target);

    expect(gunzipSync(readFileSync(target)).toString()).toBe(own);
  });

  it("counts a run's messages once, and has its cost if Claude Code wrote its totals", async () => {
    const earlier = answer('one', 5) + totals(100, 5, 1);
    const { file, target, local } = session(earlier + answer('two', 1) + answer('two', 7));
    const before = { input_tokens: 100, cached_input_tokens: 0, output_tokens: 5, cost_usd: 1 };
    const source = { ...local, totals: before, fromByte: earlier.length, isWorthResuming: true };
    const pack = () => new SessionPacker(masker).pack(source, target);

    const used = { input_tokens: 100, output_tokens: 7 };
    expect(await pack()).toMatchObject({ used: { ...used, cost_usd: null }, session: { totals: before } });
    appendFileSync(file, totals(200, 12, 3));
    expect(await pack()).toMatchObject({ used: { ...used, cost_usd: 2 }, session: { totals: { cost_usd: 3 } } });
  });
});

describe('restoring', () => {
  function restore(archive: Uint8Array, fields = {}, format = codexSessions) {
    const root = tempDir();
    const ledger = new SessionLedger({ dataDir: tempDir(), clock: systemClock } as Host, 'agent');
    const saved = { id, preset: 'codex', path: '', totals: null, sha256: '', ...fields };
    const download = async () => tempFile('archive.gz', archive);
    const request = {
      saved,
      download,
      holder: 'task',
      folder: root,
      masker,
      signal: AbortSignal.timeout(20_000),
    };
    const env = { CODEX_HOME: 'a/home', CLAUDE_CONFIG_DIR: 'a/home' };
    const restored = restoreSession(format, { preset: 'codex', env, folder: root }, ledger, request);
    return { restored, files: () => globSync('**', { cwd: root }) };
  }

  it.each([
    [codexSessions, `a/home/sessions/2026/01/02/rollout-2026-01-02T03-04-05-${id}.jsonl`],
    [claudeSessions, `a/home/projects/muster/${id}.jsonl`],
  ])('chooses the path itself', async (format, expected) => {
    const { restored, files } = restore(gzipSync('{}\n'), { path: '../rollout-2026-01-02T03-04-05-x/../y' }, format);
    await restored;
    expect(files()).toEqual([expected]);
  });

  it.each([
    ['is cut short', () => gzipSync(answer('one', 1).repeat(9_999)).subarray(0, -9), {}, 'unexpected end'],
    ['is empty', () => gzipSync(''), {}, 'empty'],
    ['has a line without end', () => Buffer.concat(Array(99).fill(gzipSync(Buffer.alloc(2 ** 20)))), {}, 'too long'],
    ['has a title for an id', () => gzipSync('{}\n'), { id: 'latest' }, 'not a UUID'],
  ])('refuses a session that %s, and leaves no file', async (_what, archive, fields, cause) => {
    const { restored, files } = restore(archive(), fields);
    await expect(restored).rejects.toThrow(cause);
    expect(files()).toEqual([]);
  });
});
