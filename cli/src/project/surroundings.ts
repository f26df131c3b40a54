// What `run`, `submit` and `follow-up` make of the repository that they are typed in.
import { join, resolve } from 'node:path';
import type { Command } from 'commander';
import type { Client, TaskInput } from '../../../shared/client/index.js';
import { workSources } from '../../../shared/src/chains.js';
import { isSameRepo } from '../../../shared/src/repository.js';
import { PROJECT_FILE } from '../../../shared/src/statuses.js';
import { findRoot } from '../clone/find-root.js';
import { type PackedChanges, packLocalChanges } from '../clone/pack-local-changes.js';
import { findStanding, isThisClone, type Standing } from '../clone/standing.js';
import { findUnpushed, type Unpushed } from '../clone/unpushed.js';
import { UsageError } from '../exit-status.js';
import { requireNewHub } from '../hub-access/old-hub.js';
import { note } from '../output/terminal.js';
import { counted } from '../output/text.js';
import { REPO_OF_EARLIER_TASK } from '../task-input/links.js';
import { THIS_REPO } from '../task-input/local-paths.js';
import { sayWhatIsLeftOut, sayWhatIsSent } from './local-notes.js';
import { sayWhatIsMissing } from './missing.js';
import { loadProject, type Project, withProject } from './project.js';

export interface SurroundingOptions {
  project?: boolean;
  localChanges?: boolean;
  file?: string;
  /** A prompt is about this repository even if it has no `muster.yaml`. */
  assumesRepo?: boolean;
}

export function addSurroundingFlags(command: Command, takesProject = true): void {
  command.optionsGroup('Repository and checks:');
  command.option('--local-changes', "start from this clone's unpushed commits and uncommitted edits too");
  if (takesProject) command.option('--no-project', `ignore the repository's ${PROJECT_FILE}`);
}

/** A sidecar that reads this very folder has all of its commits. */
function unpushedFor({ root, remote }: Standing, repo: string): Promise<Unpushed> {
  return findUnpushed(root, isSameRepo(repo, root) ? undefined : remote);
}

export class Surroundings {
  private constructor(
    /** Its defaults are empty where only `--local-changes` or `assumesRepo` asked for the repository. */
    private readonly project: Project | undefined,
    /** The repository has a `muster.yaml`, and it applies. */
    private readonly hasDefaults: boolean,
    private readonly options: SurroundingOptions,
    private readonly local?: { unpushed: Unpushed; packed: PackedChanges },
  ) {}

  /** `flags` are the fields that the command line gives. */
  static async find(options: SurroundingOptions, flags: TaskInput): Promise<Surroundings> {
    const root = findRoot();
    const isPlain = flags.command !== undefined || flags.follow_up_of !== undefined;
    const isSubmitted = root !== undefined && resolve(options.file ?? '') === join(root, PROJECT_FILE);
    const takesProject = root && options.project !== false && !isPlain && !isSubmitted;
    const found = takesProject ? await loadProject(root) : undefined;
    if (takesProject && !found && options.assumesRepo && !options.localChanges) {
      return new Surroundings({ defaults: {}, standing: await findStanding(root) }, false, options);
    }
    if (!options.localChanges) return new Surroundings(found, found !== undefined, options);
    if (!root) throw new UsageError('--local-changes needs a git repository, and this folder is in none');
    const { defaults, standing: own } = found ?? { defaults: {}, standing: await findStanding(root) };
    const { repo = THIS_REPO } = flags.workspace ?? {};
    // The user may know another address of this repository, one that the sidecars can reach.
    const standing = [THIS_REPO, REPO_OF_EARLIER_TASK].includes(repo) ? own : { ...own, repo, hadLogin: false };
    const unpushed = await unpushedFor(standing, standing.repo);
    const packed = await packLocalChanges(root, unpushed);
    const project = { defaults, standing, localChanges: packed.field };
    return new Surroundings(project, found !== undefined, options, { unpushed, packed });
  }

  /** Whether a task's `workspace` may leave out its `repo`. */
  get knowsRepo(): boolean {
    return this.project !== undefined;
  }

  complete(task: TaskInput, batchDefaults?: TaskInput): TaskInput {
    return this.project ? withProject(this.project, task, batchDefaults) : task;
  }

  /** For a task of the command line. In a file, one that builds on another has the local changes through that one. */
  completeAlone(task: TaskInput): TaskInput {
    const whole = this.complete(task);
    if (whole.workspace?.repo === THIS_REPO) {
      throw new UsageError(
        '--repo is missing, and --ref, --push, --branch, --pr, --submodules and --setup-changes need it',
      );
    }
    const local_changes = this.project?.localChanges;
    return local_changes ? { ...whole, local_changes } : whole;
  }

  /** Says what of this clone the tasks start from, and what they lack. They have their batch's defaults. */
  async remarkOn(tasks: readonly TaskInput[]): Promise<void> {
    const { project, local } = this;
    // The hub takes an empty prompt, though it is mostly a variable that was not set.
    const blank = tasks.filter(({ prompt }) => prompt?.trim() === '').length;
    if (blank > 0) note(`the prompt of ${counted(blank, 'task')} is empty`);
    if (local) {
      if (!tasks.some(({ local_changes }) => local_changes)) {
        throw new UsageError('--local-changes: none of the tasks starts from this repository');
      }
      sayWhatIsSent(local.unpushed, tasks);
    }
    const workspaces = tasks.flatMap((task) => (workSources(task).length === 0 && task.workspace) || []);
    const root = findRoot();
    if (!root || workspaces.length === 0) return;
    // These are remarks, and a task with its own address needs no git here.
    const standing = project?.standing ?? (await findStanding(root).catch(() => undefined));
    if (!standing) return;
    const own = workspaces.find(({ repo }) => isThisClone(standing, repo));
    if (this.hasDefaults && workspaces.some(({ repo }) => !isThisClone(standing, repo))) {
      note(`${PROJECT_FILE} gives its defaults to a task on another repository too; --no-project ignores it`);
    }
    if (project && own?.repo === standing.repo && standing.hadLogin) {
      note(`the login in the address of ${standing.remote} is not sent; the sidecar needs credentials of its own`);
    }
    if (!own || local) return;
    const unpushed = await unpushedFor(standing, own.repo).catch(() => undefined);
    if (unpushed) sayWhatIsLeftOut(standing.isUnfetched ? { ...unpushed, commits: 0 } : unpushed, own.ref);
    if (standing.isUnfetched && unpushed?.commits)
      note(`this clone does not fetch ${standing.ref}, so it cannot tell whether all is pushed`);
  }

  /** The last step before the tasks are submitted. */
  async prepare(client: Client, tasks: readonly TaskInput[]): Promise<void> {
    await this.remarkOn(tasks);
    await sayWhatIsMissing(client, tasks, {
      hasDefaults: this.hasDefaults,
      wantsProject: this.options.project !== false,
    });
    if (tasks.some(({ workspace }) => workspace?.branch !== undefined || workspace?.pull_request !== undefined)) {
      await requireNewHub(client, 'named branches and pull requests');
    }
    if (tasks.some(({ wait_for_answer }) => wait_for_answer !== undefined))
      await requireNewHub(client, '"wait_for_answer"');
    if (!this.local) return;
    await requireNewHub(client, '--local-changes');
    await client.uploadLocalChanges(this.local.packed.bundle);
  }
}
