import { commandText } from '../../../shared/src/shell.js';
import type { Command } from '../../../shared/src/task-spec.js';
import type { Helpers } from './helpers.js';

/** Packages are compiled for one version of these. They are asked, since a version manager's shim never changes. */
const INTERPRETERS = ['node', 'python3', 'ruby'];
/** What a script may start although the step does not name it. */
const USUAL_PROGRAMS = [...INTERPRETERS, 'python', 'npm', 'cc', 'go', 'rustc', 'java', 'ldd'];
const MOST_WORDS = 200;

/** A program that the attempt itself has made has a new time in each attempt, and the earlier steps stand for it. */
const SCRIPT = `set +e
  own_home=$1; shift
  for name in ${INTERPRETERS.join(' ')}; do "$name" --version 2>/dev/null </dev/null; done
  for name do
    shift
    found=$(command -v "$name")
    case $found in "$PWD"/* | "$own_home"/*) ;; /*) set -- "$@" "$found";; esac
  done
  export LC_ALL=C TZ=UTC
  command -p ls -dlLni /bin/sh "$@"
  command -p cat /etc/os-release 2>/dev/null
  exit 0`;

/**
 * Text that changes with the system, or with a program that `command` is likely to use, as the task's own `env`
 * finds them. `ownHome` is the home, if that is the attempt's own.
 */
export function toolchainOf(
  helpers: Helpers,
  command: Command,
  env: Record<string, string>,
  ownHome: string | undefined,
): Promise<string> {
  const words = commandText(command)
    .split(/[\s;&|()'"`]+/)
    .filter((word) => /^\w[\w.+-]*$/.test(word));
  const names = [...new Set([...USUAL_PROGRAMS, ...words])].slice(0, MOST_WORDS);
  return helpers.output({ does: 'tell the toolchain', text: SCRIPT, args: [ownHome ?? '/dev/null', ...names], env });
}
