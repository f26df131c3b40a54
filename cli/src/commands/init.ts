import { lstatSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Command } from 'commander';
import type { Agent } from '../../../shared/src/agent.js';
import { messageOf, UserError } from '../../../shared/src/problem.js';
import { PROJECT_FILE, SHELL_RUNNER } from '../../../shared/src/statuses.js';
import { nameSchema, type TaskInput } from '../../../shared/src/task-spec.js';
import { findRoot } from '../clone/find-root.js';
import { EXIT, UsageError } from '../exit-status.js';
import { addExamples } from '../help.js';
import { addHubFlags, type HubOptions } from '../hub-access/connect.js';
import { locateHub } from '../hub-access/locate.js';
import { chooseRunner } from '../init/choose-runner.js';
import { HubQuestions } from '../init/hub-questions.js';
import { projectText } from '../init/project-text.js';
import { nextCommands, type Report, remarksOn, reportLines } from '../init/report.js';
import { survey } from '../init/survey.js';
import { present } from '../output/terminal.js';
import { loadProject, withProject } from '../project/project.js';

interface Options extends HubOptions {
  runner?: string;
  force?: boolean;
}

type Findings = Pick<Report, 'written' | 'runner_reason' | 'projects' | 'remarks'>;

function runnerName(name: string): string {
  const fault =
    name === SHELL_RUNNER
      ? 'takes no prompts; name an agent, such as claude'
      : nameSchema.safeParse(name).error?.issues[0]?.message;
  if (fault) throw new UsageError(`--runner: "${name}" ${fault}`);
  return name;
}

async function write(root: string, { runner: given, force }: Options, sidecars: Agent[]): Promise<Findings> {
  const found = await survey(root);
  const { runner, why } = given ? { runner: given, why: 'from --runner' } : chooseRunner(sidecars);
  const path = join(root, PROJECT_FILE);
  try {
    // A link is replaced, so that nothing is written outside the repository.
    if (force) rmSync(path, { force: true });
    writeFileSync(path, projectText(runner, found), { flag: 'wx' });
  } catch (error) {
    throw new UserError(`cannot write ${path}: ${messageOf(error)}`);
  }
  return { written: true, runner_reason: why, projects: found.projects, remarks: found.remarks };
}

/** Read back from the disk, so that the report is of what `run` would send. */
async function sampleTask(root: string): Promise<TaskInput> {
  const project = await loadProject(root).catch((error: unknown) => {
    if (!(error instanceof UserError)) throw error;
    throw new UserError(`${error.message}; mend the file, or replace it with muster init --force`);
  });
  // It may be a hub's settings, which --force would destroy.
  if (!project) throw new UserError(`${join(root, PROJECT_FILE)} has no defaults; move it away, then try again`);
  return withProject(project, { prompt: 'A trial of muster init' });
}

async function init(options: Options): Promise<void> {
  const root = findRoot();
  if (!root) throw new UserError('this folder is not in a git repository; go to one, or make one with "git init"');
  const path = join(root, PROJECT_FILE);
  const hub = new HubQuestions(locateHub(options, process.env));
  const sidecars = await hub.sidecars();
  const isKept = !options.force && lstatSync(path, { throwIfNoEntry: false });
  const findings: Findings = isKept
    ? { written: false, remarks: options.runner ? ['--runner changes nothing without --force'] : [] }
    : await write(root, options, sidecars);

  const { prompt, ...task } = await sampleTask(root);
  const outlook = await hub.outlook({ ...task, prompt });
  if (outlook.state === 'refused') process.exitCode = EXIT.failed;
  const remarks = [...findings.remarks, ...(await remarksOn(task, root, sidecars))];
  const next = nextCommands(options, task, outlook);
  present(options, { path, ...findings, task, hub: outlook, remarks, next }, reportLines);
}

export function define(command: Command): void {
  command
    .option('--runner <name>', 'the agent for prompts; by default one that a sidecar offers', runnerName)
    .option('--force', `replace a ${PROJECT_FILE} that is there; without this it is only checked`);
  addHubFlags(command);
  addExamples(command, 'muster init', 'muster init --runner codex --force');
  command.action(init);
}
