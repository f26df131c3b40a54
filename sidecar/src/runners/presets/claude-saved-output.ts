import { realpathSync } from 'node:fs';
import { join, relative } from 'node:path';
import { readAtOnce, whilePinned } from '../../sandbox/fence.js';
import { claudeSessions } from './claude-session.js';
import { type CliPlace, homeOf, pathOutside } from './cli-home.js';

const SAVED_OUTPUT = /^[^/]+\/[^/]+\/tool-results\/[^/]+$/;
const LARGEST_OUTPUT_BYTES = 8 * 1024 * 1024;
/** A short event can name a large file, again and again. */
const BYTES_PER_RUN = 256 * 1024 * 1024;

/**
 * Of a long output Claude Code prints only the beginning, and names a file with all of it. It is read only where the
 * CLI keeps such files: the sidecar may see files that a CLI in a container, or with few tools, must not.
 */
export class SavedOutputs {
  private leftBytes = BYTES_PER_RUN;

  constructor(private readonly place: CliPlace) {}

  read(named: string | undefined): string | undefined {
    const own = named && homeOf(claudeSessions, this.place);
    if (!own) return undefined;
    try {
      return whilePinned(pathOutside(named, this.place), own.fence, (file) => {
        const { stats } = file;
        if (!stats.isFile() || stats.size > Math.min(LARGEST_OUTPUT_BYTES, this.leftBytes)) return undefined;
        const name = relative(realpathSync.native(join(own.home, 'projects')), realpathSync.native(file.path));
        if (name.startsWith('../') || !SAVED_OUTPUT.test(name)) return undefined;
        this.leftBytes -= stats.size;
        return readAtOnce(file).toString();
      });
    } catch {
      // The CLI may run in a container, or on another machine.
      return undefined;
    }
  }
}
