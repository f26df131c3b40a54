// Transpiles each source file to its place under the output folder, and bundles the dashboard.
import { chmodSync, existsSync, readFileSync, rmSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { build } from 'esbuild';
import { glob } from 'tinyglobby';

const root = resolve(import.meta.dirname, '..');
const { values } = parseArgs({ options: { out: { type: 'string', default: join(root, 'dist') } } });
const outdir = resolve(values.out);

function bundledLicences() {
  const files = ['preact/LICENSE', 'uplot/LICENSE', 'anser/LICENSE', 'jsonc-parser/LICENSE.md'];
  return files
    .map((file) => `${dirname(file)}\n\n${readFileSync(join(root, 'node_modules', file), 'utf8')}`)
    .join('\n');
}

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
await build({
  absWorkingDir: join(root, 'hub/dashboard'),
  entryPoints: [
    { in: 'index.html', out: 'index' },
    { in: 'icon.svg', out: 'assets/icon' },
    { in: 'main.tsx', out: 'assets/app' },
    { in: 'styles/app.css', out: 'assets/app' },
  ],
  outdir: join(outdir, 'hub/dashboard'),
  loader: { '.html': 'copy', '.svg': 'copy' },
  bundle: true,
  minify: true,
  format: 'esm',
  target: 'es2023',
  banner: { js: `/*!\n${bundledLicences()}*/` },
  logLevel: 'warning',
});
const binary = join(outdir, 'cli/src/main.js');
if (existsSync(binary)) chmodSync(binary, 0o755);
