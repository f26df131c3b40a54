// Transpiles each source file to its place under the output folder, and bundles the dashboard.
import { chmodSync, existsSync, rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { build } from 'esbuild';
import { glob } from 'tinyglobby';

const root = resolve(import.meta.dirname, '..');
const { values } = parseArgs({ options: { out: { type: 'string', default: join(root, 'dist') } } });
const outdir = resolve(values.out);

rmSync(outdir, { recursive: true, force: true });
await build({
  absWorkingDir: root,
  entryPoints: await glob(['shared/**/*.ts', '{hub,sidecar,cli}/src/**/*.ts'], { cwd: root, ignore: ['**/*.test.ts'] }),
  outbase: root,
  outdir,
  platform: 'node',
  format: 'esm',
  target: 'node20',
  logLevel: 'warning',
});
const binary = join(outdir, 'cli/src/main.js');
if (existsSync(binary)) chmodSync(binary, 0o755);
