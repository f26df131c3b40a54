// The repository that work starts from and lands in. Its history and its reflog are witnesses that are not Muster.
import { watch } from 'node:fs';
import { join } from 'node:path';
import { createRemote, serveRemote } from '../e2e/fixtures/landing.js';
import { linesOf } from '../e2e/recovery-rig.js';
import { onCleanup, tempFile } from '../support/index.js';

export const MAIN = 'trunk';
export const PEOPLES_FILE = 'upstream.txt';

export interface MainCommit {
  id: string;
  parents: string[];
  /** From its trailer. */
  landingId?: string;
  added: string[];
  removed: string[];
}

export interface MainHistory {
  /** Oldest first. */
  commits: MainCommit[];
  /** Each place where the branch has been, oldest first. */
  tips: string[];
  /** Those that the origin took from people, with its first. */
  peoplesCommits: string[];
}

export async function startOrigin() {
  const remote = createRemote({ [PEOPLES_FILE]: '0\n' });
  const { person } = remote;
  remote.git('config', 'core.logAllRefUpdates', 'true');
  remote.git('config', 'receive.autogc', 'false');
  const arrivals = tempFile('arrivals', '');
  // Only Muster pushes over HTTP. The pauses let a fault meet a push on either side of the moment when it takes effect.
  remote.hook('pre-receive', '[ -z "$REMOTE_USER" ] || sleep 0.1');
  remote.hook('post-receive', `[ -z "$REMOTE_USER" ] || { echo >> ${arrivals}; sleep 0.15; }`);
  const { repo } = await serveRemote(remote);
  const peoplesCommits = [remote.tip()];

  function readCommit(id: string): MainCommit {
    const format = '--format=%H %P%n%(trailers:key=Muster-Landing,valueonly)';
    const [ids, landingId, ...diff] = remote.git('show', '--unified=0', '--no-renames', format, id).split('\n');
    const marked = (sign: string) =>
      diff.filter((line) => line[0] === sign && !line.startsWith(`${sign.repeat(3)} `)).map((line) => line.slice(1));
    const parents = ids.trim().split(' ').slice(1);
    return { id, parents, landingId: landingId || undefined, added: marked('+'), removed: marked('-') };
  }

  return {
    url: repo,

    /** Calls back when the branch has taken a push of Muster's, before the sender hears of it. */
    onArrival(listener: () => void) {
      const watcher = watch(arrivals, listener);
      onCleanup(() => watcher.close());
    },

    /** A person's commit, so that tasks, attempts and the rounds of a landing differ in their bases. */
    move() {
      try {
        peoplesCommits.push(remote.push({ [PEOPLES_FILE]: `${peoplesCommits.length}\n` }));
      } catch (error) {
        const isOvertaken = /rejected/.test(String(error));
        if (!isOvertaken) throw error;
      }
    },

    history(): MainHistory {
      const tips = linesOf(join(remote.path, 'logs/refs/heads', MAIN)).map((entry) => entry.split(' ')[1]);
      const commits = remote.git('rev-list', '--reverse', MAIN).split('\n').map(readCommit);
      return { commits, tips, peoplesCommits };
    },

    /** The lines of these files in a checkout of `base` with the patch applied. Nothing if it does not apply. */
    linesWith(base: string, patch: string, files: readonly string[]) {
      try {
        person.git('fetch', '--quiet', 'origin');
        person.git('checkout', '--quiet', '--force', '--detach', base);
        person.git('clean', '--force');
        person.apply(Buffer.from(patch));
      } catch {
        return undefined;
      }
      return files.flatMap((name) => linesOf(join(person.path, name)));
    },
  };
}

export type Origin = Awaited<ReturnType<typeof startOrigin>>;
