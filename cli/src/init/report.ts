// What init has to say of a project's file, whether it wrote the file or found it.
import type { Agent } from '../../../shared/src/agent.js';
import { isLocalRepo } from '../../../shared/src/repository.js';
import { stepText } from '../../../shared/src/setup-steps.js';
import { commandText } from '../../../shared/src/shell.js';
import { PROJECT_FILE } from '../../../shared/src/statuses.js';
import { listOf } from '../../../shared/src/task-rules.js';
import type { TaskInput } from '../../../shared/src/task-spec.js';
import { gitIfAny } from '../clone/git.js';
import type { HubFlags } from '../hub-access/locate.js';
import { invocation } from '../invocation.js';
import { type Fact, facts, section } from '../output/table.js';
import { paint } from '../output/terminal.js';
import { oneLine } from '../output/text.js';
import type { Outlook } from './hub-questions.js';
import type { Survey } from './survey.js';

export interface Report {
  path: string;
  written: boolean;
  /** Both are only for a file that was written. */
  runner_reason?: string;
  projects?: Survey['projects'];
  /** What a prompt gets in this repository. */
  task: TaskInput;
  hub: Outlook;
  remarks: string[];
  next: string[];
}

export async function remarksOn(task: TaskInput, root: string, sidecars: readonly Agent[]): Promise<string[]> {
  const { runner, setup, verify, workspace } = task;
  const offers = sidecars.flatMap(({ runners }) => runners).filter(({ name }) => listOf(runner).includes(name));
  const hasCommit = await gitIfAny(['rev-parse', '--verify', '--quiet', 'HEAD'], { cwd: root });
  const repo = workspace?.repo;
  return [
    !runner && `${PROJECT_FILE} names no runner, so each prompt needs --runner`,
    !verify?.length &&
      `there are no checks, so nothing will test an agent's work; write your test command in ${PROJECT_FILE}, as in verify: ["./run-tests.sh"]`,
    setup?.length &&
      offers.some(({ sandbox }) => sandbox) &&
      "setup will run in a sandbox, which reaches only the hosts that its sidecar lists, as in --sandbox '{network: [registry.example.com]}'",
    !hasCommit && 'the repository has no commit yet, and a task needs one to start from',
    repo &&
      isLocalRepo(repo) &&
      `the repository's address is a local path, ${repo}, so only a sidecar that shares this disk can use it; for others, add a remote and push`,
  ].filter((remark) => typeof remark === 'string');
}

/** A token is never printed back. */
export function nextCommands(
  { hub, token, tokenFile, tlsCa }: HubFlags,
  task: TaskInput,
  { state }: Outlook,
): string[] {
  const given = {
    '--runner': !task.runner && 'NAME',
    '--hub': hub,
    '--token': token && 'TOKEN',
    '--token-file': tokenFile,
    '--tls-ca': tlsCa,
  };
  const flags = Object.entries(given).flatMap(([flag, value]) => (value ? [flag, value] : []));
  const run = `${invocation()} ${commandText(['run', ...flags])} "Describe the change that you want"`;
  const lacksLocalHub = state === 'no_hub' && !hub && !process.env.MUSTER_HUB;
  return lacksLocalHub ? [`${invocation()} dev    # in another terminal`, run] : [run];
}

function hubLine(outlook: Outlook): string {
  if (outlook.state === 'ready') return paint('green', 'A sidecar would take such a task.');
  const message = oneLine(outlook.message);
  if (outlook.state === 'waiting')
    return paint('yellow', `No sidecar would take such a task now (${outlook.reason}): ${message}`);
  if (outlook.state === 'refused') return paint('red', `The hub would refuse such a task: ${message}`);
  return paint('yellow', `Could not ask the hub whether a sidecar would take such a task: ${message}`);
}

const listed = (label: string, values: string[] = []): Fact[] =>
  values.map((value, index) => [index === 0 ? label : '', value]);

export function reportLines({
  path,
  written,
  runner_reason,
  projects = [],
  task,
  hub,
  remarks,
  next,
}: Report): string[] {
  const runner = listOf(task.runner).join(', ');
  const title = written ? `Wrote ${path}` : `Checked ${path}, and left it as it is; --force writes it anew`;
  return [
    paint('bold', oneLine(title)),
    '',
    ...facts([
      [
        'Found',
        projects.map(({ ecosystem, folder }) => (folder === '.' ? ecosystem : `${ecosystem} in ${folder}`)).join(', '),
      ],
      ['Runner', runner_reason ? `${runner} (${runner_reason})` : runner],
      ...listed('Setup', task.setup?.map(stepText)),
      ...listed('Checks', task.verify?.map(commandText)),
      ['Protects', task.protect?.join(', ')],
      ['Needs', projects.length > 0 && `${[...new Set(projects.map(({ tool }) => tool))].join(', ')} on the sidecar`],
    ]),
    ...section(
      'Remarks',
      remarks.map((remark) => `- ${oneLine(remark)}`),
    ),
    '',
    ...(task.verify?.length
      ? ['The checks have not been run. --must-pass-first tries them before anything is paid.']
      : []),
    hubLine(hub),
    ...section('Next', next.map(oneLine)),
  ];
}
