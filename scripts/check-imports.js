// Checks the direction of imports, and that there are no cycles. docs/architecture.md gives the layers.
import { cruise } from 'dependency-cruiser';
import { glob } from 'tinyglobby';

const forbid = (name, from, to) => ({ name, severity: 'error', from: { path: from }, to: { path: to } });
const hub = (...folders) => `^hub/src/(${folders.join('|')})/`;
const FEATURES = ['tokens', 'telemetry', 'webhooks', 'retention'];

// Each line may import only the lines below it. The folders of one line do not import each other.
const SIDECAR_ORDER = [
  ['doctor'],
  ['landing'],
  ['steps'],
  ['publishing'],
  ['judging', 'setup-cache', 'forge'],
  ['runners', 'workspace', 'services'],
  ['execution'],
  ['sandbox'],
  ['attempt', 'detection', 'process'],
  ['link'],
  ['settings', 'output'],
];
const STORE_ORDER = [['queue', 'move'], ['outputs'], ['commit'], ['db']];

/** Files in `root` itself wire the folders together, so no folder imports one, except those in `contracts`. */
function inOrder(name, root, order, contracts = []) {
  const outside = (folders) => `^${root}/(?!${[...folders.map((folder) => `${folder}/`), ...contracts].join('|')})`;
  const rules = order.flatMap((line, index) =>
    line.map((folder) => forbid(name, `^${root}/${folder}/`, outside([folder, ...order.slice(index + 1).flat()]))),
  );
  const unplaced = `^${root}/(?!(${order.flat().join('|')})/)[^/]+/`;
  return [...rules, forbid(`${name}: a folder has no place in it`, '.', unplaced)];
}

const forbidden = [
  ...inOrder('sidecar-order', 'sidecar/src', SIDECAR_ORDER),
  ...inOrder('store-order', 'hub/src/store', STORE_ORDER, ['store\\.ts']),
  { name: 'no-cycles', severity: 'error', from: {}, to: { circular: true } },
  { name: 'all-resolve', severity: 'error', from: {}, to: { couldNotResolve: true, path: '^\\.' } },
  forbid('shared-stands-alone', '^shared/', '^(hub|sidecar|cli)/'),
  forbid('hub-without-sidecar', '^hub/', '^(sidecar|cli)/'),
  forbid('sidecar-without-hub', '^sidecar/', '^(hub|cli)/'),
  forbid(
    'sidecar-without-hub-packages',
    '^(sidecar|shared)/',
    'node_modules/(@?fastify|better-sqlite3|pg/|prom-client)',
  ),
  forbid('dashboard-only-shared', '^hub/dashboard/', '^(hub/src|shared/src/node)/'),
  forbid('core-is-lowest', hub('core'), '^hub/src/(?!core/)'),
  forbid('core-does-no-io', hub('core'), '^(shared/src/node/|node_modules/|(node:)?(fs|net|http|child_process))'),
  forbid('store-under-features', hub('store'), hub('http', 'gateway', 'scheduling', ...FEATURES)),
  forbid('features-under-transports', hub('scheduling', ...FEATURES), hub('http', 'gateway')),
  forbid('drivers-stay-in-store', '^hub/src/(?!store/)', 'node_modules/(better-sqlite3|pg)/|/db/sqlite/driver'),
  forbid('product-without-tests', '^(shared|hub|sidecar|cli)/', '^test/'),
];

const sources = await glob('{shared,hub,sidecar,cli}/**/*.{ts,tsx}', { ignore: ['**/*.test.ts', '**/*.d.ts'] });
const { output } = await cruise(sources, {
  validate: true,
  ruleSet: { forbidden },
  tsPreCompilationDeps: true,
  doNotFollow: { path: 'node_modules' },
  enhancedResolveOptions: { exportsFields: ['exports'], conditionNames: ['import', 'node', 'default'] },
});

// With a TypeScript that it cannot load, the tool reads no file and finds no fault.
const read = new Set(output.modules.filter((module) => module.valid !== undefined).map((module) => module.source));
const unread = sources.filter((source) => !read.has(source));
const { violations, totalDependenciesCruised } = output.summary;
for (const { rule, from, to, cycle } of violations) {
  console.error(`${rule.name}: ${from} -> ${cycle ? cycle.map((step) => step.name).join(' -> ') : to}`);
}
if (unread.length > 0 || totalDependenciesCruised < sources.length) console.error(`Not checked: ${unread.join(', ')}`);
else if (violations.length === 0) console.log(`The imports of ${sources.length} files are in order.`);
process.exitCode = violations.length > 0 || unread.length > 0 || totalDependenciesCruised < sources.length ? 1 : 0;
