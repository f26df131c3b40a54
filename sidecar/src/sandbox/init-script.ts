// The first process in a sandbox. When it exits, the kernel kills all the others.
import { shellQuote } from '../../../shared/src/shell.js';
import { OWN, PARTS } from './layout.js';
import type { Limits } from './limits.js';
import type { Bridge } from './network/egress.js';

/** What it writes to standard error before the command can, after a NUL. Any text before that is a fault of its own. */
export const SIGNS = { started: 'R', notFound: 'N', notExecutable: 'X' } as const;

const POLL_MS = 10;
const BRIDGE_POLLS = { quick: 300, all: 1_300 };
const VARIABLE_NAME = /^[A-Za-z_]\w*$/;

export interface Init {
  limits: Limits;
  graceMs: number;
  socat: string;
  bridges: readonly Bridge[];
  /** The names that `wrapEnvironment` gave. */
  wrapped: readonly string[];
}

/** Bubblewrap runs outside, and must not heed a task's `LD_PRELOAD`. In its arguments, any user could read the values. */
export function wrapEnvironment(env: Record<string, string>): Record<string, string> {
  const entries = Object.entries(env).filter(([name]) => VARIABLE_NAME.test(name));
  return Object.fromEntries(entries.map(([name, value], index) => [`MUSTER__${index}`, `${name}=${value}`]));
}

/** The shells disagree about the letter. */
export const limitProcesses = (count: number): string => `ulimit -p ${count} || ulimit -u ${count}`;

const sign = (letter: string): string => `printf '\\0${letter}' >&3`;
const pause = `sleep ${POLL_MS / 1_000}`;

function startBridges({ socat, bridges }: Init): string {
  if (bridges.length === 0) return '';
  const starts = bridges.map(({ host, port, socket }) => {
    const listen = host.includes(':') ? `TCP6-LISTEN:${port},bind=[${host}]` : `TCP4-LISTEN:${port},bind=${host}`;
    const addresses = [`${listen},fork,backlog=256,nodelay`, `UNIX-CONNECT:${OWN}/${PARTS.sockets}/${socket}`];
    // One side may go on answering long after the other has said all.
    return `${[socat, '-t', '3600', ...addresses].map(shellQuote).join(' ')} >/dev/null 3>&- 9>&- & bridges="$bridges $!"`;
  });
  return `${starts.join('\n')}
polls=0
while :; do
  listening=0
  for file in /proc/net/sockstat /proc/net/sockstat6; do
    while read -r kind _ count _; do case $kind in TCP: | TCP6:) listening=$((listening + count)); break;; esac; done <$file
  done
  [ $listening -lt ${bridges.length} ] || break
  [ $((polls += 1)) -lt ${BRIDGE_POLLS.all} ] || { echo 'socat did not start to listen' >&3; exit 1; }
  [ $polls -lt ${BRIDGE_POLLS.quick} ] || ${pause}
done`;
}

/** For `sh -c`, with the command as its arguments. It gives what the command leaves behind the usual grace. */
export function initScript(init: Init): string {
  const { limits, graceMs, wrapped } = init;
  return `trap 'asked=1' TERM
exec 3>&2 2>/dev/null
echo 500 >/proc/self/oom_score_adj
${limitProcesses(limits.processes)}
${startBridges(init)}
[ -z "$asked" ] || exit 143
(
  ${limits.dataBytes ? `ulimit -d ${Math.ceil(limits.dataBytes / 1024)}` : ''}
  ${wrapped.length > 0 ? `export ${wrapped.map((name) => `"$${name}"`).join(' ')}; unset ${wrapped.join(' ')}` : ''}
  case $1 in
    */*) [ -e "$1" ] || { ${sign(SIGNS.notFound)}; exit; }
      [ -f "$1" ] && [ -x "$1" ] || { ${sign(SIGNS.notExecutable)}; exit; };;
    *) command -v "$1" >/dev/null || { ${sign(SIGNS.notFound)}; exit; };;
  esac
  ${sign(SIGNS.started)}
  exec "$@" 2>&3 3>&-
)
code=$?
trap 'exit $code' EXIT
[ -z "$bridges" ] || { kill -s KILL $bridges; wait $bridges; }
[ -n "$asked" ] || kill -s TERM -- -1
polls=0
while kill -s CONT -- -1 && [ $((polls += 1)) -le ${Math.ceil(graceMs / POLL_MS)} ]; do ${pause}; done`;
}
