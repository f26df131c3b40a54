// Which of a package's scripts can serve as checks. It reads their text, so it cannot see into a program that they run.
import picomatch from 'picomatch';
import type { TrackedFolder } from '../tracked-folder.js';
import { tableAt } from './ecosystem.js';

/** In the order in which they run, since tests may need the build. Of each kind, the first safe name is taken. */
const KINDS = [
  ['lint', 'lint:check', 'lint:ci'],
  ['typecheck', 'type-check', 'check-types', 'check:types', 'test:types', 'typescript:check', 'tsc'],
  ['build'],
  ['test', 'test:ci', 'test:run', 'test:unit'],
];
const PLACEHOLDER = /no test specified|^\s*(?:echo\b[^&|;]*)?(?:(?:&&|;)?\s*(?:exit \d|true))?\s*$/;
const TRACKED_OUTPUT = /^(?:dist|out|build)\//;
const RUNS_SCRIPTS = /(?:^|\s)(?:npm|pnpm|yarn|bun|node --run|npm-run-all2?|run-[sp]|concurrently)\s(.*)/;
const LONGEST_SCRIPT = 4_096;

/** Each is tried on one simple command. */
const FAULTS: [fault: string, signs: RegExp[]][] = [
  [
    'waits for changes or for a person',
    [
      /\s--(?:watch(?:All|-all)?|ui|serve|inspect-brk)(?:=true)?(?!\S| false)/,
      /\b(?:tsc|mocha|vitest|ava|rollup|webpack|babel)\s(?:.*\s)?-w(?!\S)/,
      /\b(?:nodemon|chokidar|onchange|(?:vitest|tsx) (?:watch|dev)|cypress open)(?!\S)/,
      /\bng test\b(?!.*--(?:no-watch|watch[= ]false))/,
    ],
  ],
  [
    'rewrites files',
    [
      /\s--(?:fix|write|apply|apply-unsafe|update|updateSnapshot|(?:test-)?update-snapshots?)(?:=true)?(?!\S)/,
      /\bprettier\s(?:.*\s)?-w(?!\S)/,
      /\b(?:jest|vitest|ava)\s(?:.*\s)?-u(?!\S)/,
      /\b(?:gts fix|(?:dprint|deno) fmt|vue-cli-service lint)\b(?!.*--(?:check|no-fix))/,
    ],
  ],
  ['publishes or deploys', [/\b(?:(?:npm|pnpm|yarn) publish|(?:git|docker) push|gh-pages|deploy)(?!\S)/]],
];

const commandsIn = (script = ''): string[] =>
  script
    .slice(0, LONGEST_SCRIPT)
    .replace(/["']/g, ' ')
    .split(/[;&|\n]/);

/** A script, its hooks, and the scripts that those run in turn. */
function reachedFrom(name: string, scripts: Map<string, string>): Set<string> {
  const reached = new Set([name]);
  for (const each of reached) {
    const words = commandsIn(scripts.get(each)).flatMap(
      (command) => RUNS_SCRIPTS.exec(command)?.[1]?.split(/\s+/) ?? [],
    );
    const named = words.map((word) => word.replace(/^(?:npm|pnpm|yarn|bun):/, ''));
    const matchesGlob = picomatch(named.filter((word) => /^[\w:-]+\*{1,2}$/.test(word)));
    for (const other of scripts.keys()) {
      if ([`pre${each}`, `post${each}`, ...named].includes(other) || matchesGlob(other)) reached.add(other);
    }
  }
  return reached;
}

function faultOf(name: string, scripts: Map<string, string>, folder: TrackedFolder): string | undefined {
  if (name === 'build' && folder.hasMatch(TRACKED_OUTPUT)) return 'may rewrite tracked files';
  const commands = [...reachedFrom(name, scripts)].flatMap((each) => commandsIn(scripts.get(each)));
  return FAULTS.find(([, signs]) => signs.some((sign) => commands.some((command) => sign.test(command))))?.[0];
}

export function checkScripts(manifest: unknown, folder: TrackedFolder): { names: string[]; remarks: string[] } {
  const entries = Object.entries(tableAt(manifest, 'scripts') ?? {});
  const scripts = new Map(entries.filter((entry): entry is [string, string] => typeof entry[1] === 'string'));
  const chosen: string[] = [];
  const remarks: string[] = [];
  for (const kind of KINDS) {
    const present = kind.filter((name) => !PLACEHOLDER.test(scripts.get(name)?.slice(0, LONGEST_SCRIPT) ?? ''));
    for (const name of present) {
      const fault = faultOf(name, scripts, folder);
      if (!fault) {
        chosen.push(name);
        break;
      }
      remarks.push(`the script "${name}" of ${folder.pathOf('package.json')} is left out, since it ${fault}`);
    }
  }
  const isRunLater = (name: string, index: number): boolean =>
    chosen.slice(index + 1).some((later) => reachedFrom(later, scripts).has(name));
  return { names: chosen.filter((name, index) => !isRunLater(name, index)), remarks };
}
