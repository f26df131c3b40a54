// What a task takes from the repository that the user is in: the defaults of `muster.yaml`, and the way to it.
import { inheritedFields } from '../../../shared/src/task-fields.js';
import { withDefaults } from '../../../shared/src/task-rules.js';
import type { LocalChanges, TaskInput } from '../../../shared/src/task-spec.js';
import { findStanding, isThisClone, type Standing } from '../clone/standing.js';
import { THIS_REPO } from '../task-input/local-paths.js';
import { readProjectFile } from './project-file.js';

export interface Project {
  /** With the address that the file gives, if it gives one. */
  standing: Standing;
  defaults: TaskInput;
  localChanges?: LocalChanges;
}

/** Nothing if the repository has no `muster.yaml`. */
export async function loadProject(root: string): Promise<Project | undefined> {
  const defaults = await readProjectFile(root);
  if (!defaults) return undefined;
  const standing = await findStanding(root);
  const { repo = THIS_REPO } = defaults.workspace ?? {};
  return { defaults, standing: repo === THIS_REPO ? standing : { ...standing, repo, hadLogin: false } };
}

/** A model is for its runner, and a timeout for its tier, as for a follow-up. */
function defaultsFor({ defaults }: Project, given: TaskInput): TaskInput {
  const { verify_first, delay } = defaults;
  const all = { ...inheritedFields(defaults, given), verify_first, delay };
  const { workspace, setup, verify, verify_first: _first, protect, must_change, ...anywhere } = all;
  // It asks for a folder of the sidecar's, where the repository's commands would mean nothing.
  return given.cwd !== undefined && !given.workspace ? anywhere : { ...all, workspace: undefined };
}

function placeOf(project: Project, given: TaskInput, batchRepo: string | undefined): TaskInput {
  const { standing, defaults, localChanges } = project;
  const { workspace: own, cwd, starts_from } = given;
  if (!own && (cwd !== undefined || starts_from?.length)) return {};
  const repo = [own?.repo, batchRepo].find((each) => each && each !== THIS_REPO) ?? standing.repo;
  const { ref = standing.ref, ...settings } = defaults.workspace ?? { repo };
  const workspace = { ...settings, ...own, repo };
  // With a ref, earlier work or local changes would be merged onto its tip.
  if (starts_from?.length || !isThisClone(standing, repo)) return { workspace };
  if (localChanges) return { workspace, local_changes: localChanges };
  return { workspace: repo === standing.repo && ref ? { ref, ...workspace } : workspace };
}

/** `task` with what neither it nor its batch's `defaults` give. A follow-up has all that from the task it follows. */
export function withProject(project: Project, task: TaskInput, batchDefaults?: TaskInput): TaskInput {
  const given = withDefaults(batchDefaults, task);
  const place = placeOf(project, given, batchDefaults?.workspace?.repo);
  if (given.follow_up_of !== undefined) {
    const { workspace } = given;
    return workspace?.repo === THIS_REPO && place.workspace
      ? { ...task, workspace: { ...workspace, repo: place.workspace.repo } }
      : task;
  }
  const whole = withDefaults(defaultsFor(project, given), given);
  const added = Object.entries(whole).filter(([field, value]) => value !== given[field as keyof TaskInput]);
  return { ...task, ...Object.fromEntries(added), ...place };
}
