// Node 20 cannot run TypeScript, so this bundles main.ts and job.ts with the source as it stands, and runs the first.
import { rmSync } from 'node:fs';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { build } from 'esbuild';

const outdir = resolve(import.meta.dirname, `../../.test-build/simulation-${process.pid}`);
process.on('exit', () => rmSync(outdir, { recursive: true, force: true }));
await build({
  entryPoints: ['main.ts', 'job.ts'].map((name) => resolve(import.meta.dirname, name)),
  outdir,
  bundle: true,
  packages: 'external',
  platform: 'node',
  format: 'esm',
  target: 'node20',
  sourcemap: 'inline',
});
process.setSourceMapsEnabled(true);
await import(pathToFileURL(resolve(outdir, 'main.js')).href);
