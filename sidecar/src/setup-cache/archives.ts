// An entry holds one tar archive for each area. An attempt gets a copy of its own, so nothing in it links to the entry.
import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { dirname, posix } from 'node:path';
import { formatBytes } from '../../../shared/src/limits.js';
import { shellQuote } from '../../../shared/src/shell.js';
import { type Area, shellWords } from './areas.js';
import type { Helpers } from './helpers.js';

/** The archive comes through a pipe, so no process of an attempt ever has a place of the cache's to write in. */
export async function pack(
  helpers: Helpers,
  { root }: Area,
  paths: readonly string[],
  { file, roomBytes }: { file: string; roomBytes: number },
): Promise<{ bytes: number; modifiedAt: number }> {
  const archive = await open(file, 'wx', 0o400);
  try {
    let bytes = 0;
    const script = { does: 'pack the paths', text: 'cd "$1"; shift; tar -cf - "$@"', args: [root, ...paths] };
    await helpers.stream(script, (chunk) => {
      bytes += chunk.length;
      if (bytes > roomBytes)
        throw new Error(`it needs more than the ${formatBytes(roomBytes)} that "setup_cache_size" and the disk allow`);
      writeFileSync(archive.fd, chunk);
    });
    await archive.sync();
    return { bytes, modifiedAt: (await archive.stat()).mtimeMs };
  } finally {
    await archive.close();
  }
}

export interface Unpacking {
  area: Area;
  file: string;
  paths: readonly string[];
  /** Lines for `sh` that adjust the unpacked files. */
  adjust: string;
}

/**
 * Replaces what the areas' patterns match by the archives' paths. All is unpacked aside first, so that after a
 * failure the step can still run on what the earlier steps made.
 */
export async function unpack(helpers: Helpers, parts: readonly Unpacking[]): Promise<void> {
  const name = `.muster-${randomUUID()}`;
  const asideOf = ({ area }: Unpacking): string => shellQuote(posix.join(area.root, name));
  const asides = parts.map(asideOf).join(' ');
  const unpackAside = (part: Unpacking): string => `
    mkdir ${asideOf(part)}; cd ${asideOf(part)}; echo '*' > .gitignore; mkdir new; cd new
    tar --no-same-owner -xpf ${shellQuote(part.file)}
    ${part.adjust}`;
  const moveIn = ({ area, paths }: Unpacking): string => `
    cd ${shellQuote(area.root)}
    for path in ${shellWords(area)}; do
      if [ -e "$path" ] || [ -L "$path" ]; then count=$((count + 1)); mv "$path" ${name}/old-$count; fi
    done
    for path in ${paths.map(shellQuote).join(' ')}; do
      [ -d "\${path%/*}" ] || mkdir -p "\${path%/*}"
      mv ${name}/new/"$path" "$path"
    done`;
  // Nothing can be removed from a read-only folder, such as Go makes.
  const text = `count=0
    clean_up() { rm -rf ${asides} 2>/dev/null || { chmod -R u+rwX ${asides}; rm -rf ${asides}; } || true; }
    trap clean_up EXIT
    ${parts.map(unpackAside).join('\n')}
    ${parts.map(moveIn).join('\n')}`;
  // A long list of files would not fit in one argument.
  const reads = [...new Set(parts.map(({ file }) => dirname(file)))];
  await helpers.output({ does: 'unpack the entry', text: 'eval "$(cat)"', input: text, reads });
}
