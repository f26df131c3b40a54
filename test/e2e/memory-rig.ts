import { appendFileSync, existsSync, readFileSync } from 'node:fs';
import { connect, type Socket } from 'node:net';
import { setTimeout as delay } from 'node:timers/promises';
import { expect } from 'vitest';
import { onCleanup, startHub, type TestHub } from '../support/index.js';
import { queryStore } from './api-requests.js';

export function startCappedHub(settings: Record<string, unknown>) {
  return startHub(settings, { env: { NODE_OPTIONS: '--max-old-space-size=512' } });
}

/** A list of about `bytes` of JSON. */
export const listOf = (item: string, bytes: number) =>
  `[${Array(Math.floor(bytes / (item.length + 1)) - 1).fill(item)}]`;

export const mapOf = (count: number, value: unknown, prefix = 'k') =>
  Object.fromEntries(Array.from({ length: count }, (_, index) => [prefix + index, value]));

export async function rowsIn(hub: TestHub, table: string) {
  return Number((await queryStore(hub, `SELECT COUNT(*) AS total FROM ${table}`))[0].total);
}

/** Sends the head of a request, and never reads the answer. */
export function openRaw(hub: TestHub, target: string, ...headers: string[]): Socket {
  const socket = connect(hub.port, '127.0.0.1').on('error', () => {});
  onCleanup(() => socket.destroy());
  socket.write(
    [`${target} HTTP/1.1`, 'host: hub', `authorization: Bearer ${hub.token}`, ...headers, '', ''].join('\r\n'),
  );
  return socket.pause();
}

/** Only Linux tells these. */
function usageOf(pid: number) {
  const read = (name: string) =>
    existsSync(`/proc/${pid}/${name}`) ? readFileSync(`/proc/${pid}/${name}`, 'utf8') : '';
  return {
    ranMs: Number.parseInt(read('schedstat'), 10) / 1e6,
    peakMb: Number(/VmHWM:\s*(\d+)/.exec(read('status'))?.[1]) / 1024,
  };
}

/** Asks for `/health` all through `work`, and requires the hub to live. `BOUNDS_REPORT` names a file for the figures. */
export async function survives<T>(hub: TestHub, work: () => Promise<T>): Promise<T> {
  const began = performance.now();
  const outcome = work();
  const ended = outcome.then(
    () => true,
    () => true,
  );
  const longest = { waitMs: 0, ranMs: 0 };
  do {
    const [askedAt, before] = [performance.now(), usageOf(hub.pid)];
    await (await hub.fetch('/health')).arrayBuffer();
    longest.waitMs = Math.max(longest.waitMs, performance.now() - askedAt);
    longest.ranMs = Math.max(longest.ranMs, usageOf(hub.pid).ranMs - before.ranMs);
  } while (!(await Promise.race([ended, delay(50, false)])));
  if (process.env.BOUNDS_REPORT) {
    const figures = { tookMs: performance.now() - began, ...longest, peakMb: usageOf(hub.pid).peakMb };
    const text = Object.entries(figures).map(([name, value]) => `${name}=${Math.round(value)}`);
    appendFileSync(process.env.BOUNDS_REPORT, `${expect.getState().currentTestName}: ${text.join(' ')}\n`);
  }
  expect(hub.logs.filter(({ level }) => level >= 50)).toEqual([]);
  return outcome;
}
