// Node 20 cannot run TypeScript, so this bundles main.ts with the source as it stands, and runs that.
import { rmSync } from 'node:fs';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { build } from 'esbuild';

const outfile = resolve(import.meta.dirname, `../../.test-build/simulation-${process.pid}.js`);
process.on('exit', () => rmSync(outfile, { force: true }));
await build({
  entryPoints: [resolve(import.meta.dirname, 'main.ts')],
  outfile,
  bundle: true,
  packages: 'external',
  platform: 'node',
  format: 'esm',
  target: 'node20',
  sourcemap: 'inline',
});
process.setSourceMapsEnabled(true);
await import(pathToFileURL(outfile).href);
