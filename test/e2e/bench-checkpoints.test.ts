/** @module-tag slow */
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, it } from 'vitest';

// This part alone calls the sidecar's inner modules, and no type checker sees it. Its times are not judged here.
it("runs the benchmark's checkpoints on this build, and an unchanged one makes no request", async () => {
  const argv = ['test/bench/run.js', 'checkpoints', '--rounds', '1'];
  const env = { ...process.env, BENCH_BUILD: process.env.TEST_BUILD_DIR };
  const { stdout } = await promisify(execFile)(process.execPath, argv, { env, timeout: 170_000 });
  expect(stdout).toContain('| requests to the hub for such checkpoints | ≤ 0 | 0 | met |');
}, 180_000);
