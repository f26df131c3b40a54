// A hit skips the step, so what the step wrote outside its `paths` would be missing. Such a step is not saved.
import { writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { type Clock, sleep } from '../../../shared/src/clock.js';
import { firstFew } from '../../../shared/src/first-few.js';
import { type Area, type AreaName, shownIn } from './areas.js';
import type { Helpers } from './helpers.js';

/** Files get their times from a clock that moves in ticks of up to 10 ms. */
const TICK_MS = 20;
const NAMED = 3;

/** Downloads, logs and locks that package managers keep for themselves, and that what they install does without. */
const SPARE: Record<AreaName, string[]> = {
  checkout: ['*/.git', '*/__pycache__', './.pnpm-store'],
  home: `
    .npm .node-gyp .cache/node .cache/node-gyp .cache/yarn .yarnrc .cache/pnpm .local/share/pnpm/store .local/state
    .bun/install/cache .cache/pip .cache/uv .cache/pypoetry/cache .cache/pypoetry/artifacts .cache/virtualenv
    .local/share/virtualenv */__pycache__ .cache/go-build .config/go/telemetry .cargo/.package-cache* .cargo/.global-cache*
    .bundle/cache .cache/composer`
    .trim()
    .split(/\s+/)
    .map((path) => `./${path}`),
};

/** Whatever is written after this is newer than `marker`. */
export async function markTime(marker: string, clock: Clock): Promise<void> {
  await writeFile(marker, String(clock.now()));
  await sleep(clock, TICK_MS);
}

/** `saved` are the paths in `area` that the entry will hold. */
export async function refuseStrayWrites(
  helpers: Helpers,
  area: Area,
  saved: readonly string[],
  marker: string,
): Promise<void> {
  const passedOver = [...SPARE[area.name], ...saved.map((path) => path.replace(/[*?[\\]/g, '\\$&'))];
  const prunes = passedOver.flatMap((path) => ['-path', path, '-prune', '-o']);
  const strays = await helpers.names({
    does: 'find what the step wrote',
    text: 'cd "$1"; shift; find . "$@"',
    args: [area.root, ...prunes, '!', '-type', 'd', '-cnewer', marker, '-print0'],
    reads: [dirname(marker)],
  });
  if (strays.length === 0) return;
  const named = strays.slice(0, NAMED).map((path) => shownIn(area, path));
  throw new Error(
    `the step also wrote ${firstFew(named, NAMED, ', ', strays.length)}, which a hit would lack. Add that to "paths", or make it in a step of its own`,
  );
}
