import { execFileSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { resolve } from 'node:path';

/** Builds the source as it stands, so that no test runs a stale `dist/`. */
export default function setup() {
  const out = resolve('.test-build', String(process.pid));
  execFileSync(process.execPath, ['scripts/build.js', '--out', out], { stdio: 'inherit' });
  process.env.TEST_BUILD_DIR = out;
  return () => rmSync(out, { recursive: true, force: true });
}
