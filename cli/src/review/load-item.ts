// All that one screen of a review shows.

import { generationMeant } from '../../../shared/client/attempts.js';
import { unlessGone } from '../../../shared/client/hub-error.js';
import type { Client, Task } from '../../../shared/client/index.js';
import { earlierSteps, startedFromLocalChanges, unreadableFiles } from '../../../shared/client/landing-scope.js';
import { parsePatch } from '../../../shared/client/patch.js';
import { stepsTo } from '../../../shared/client/threads.js';
import { UserError } from '../../../shared/src/problem.js';
import { PATCH_ARTIFACT } from '../../../shared/src/statuses.js';
import { shortId } from '../views/values.js';

const SHOWN_CHARACTERS = 2 * 1024 * 1024;
const BINARY_MARK = '\nGIT binary patch\n';

export interface ShownPatch {
  /** The step that saved it. A last step that failed early has none. */
  of: Task;
  text: string;
  isCut: boolean;
}

export interface ReviewItem {
  /** With `landing`, the work that it was to land. */
  task: Task;
  /** The item of the list, if that is a landing. */
  landing?: Task;
  /** First to last. The last is `task`. */
  steps: Task[];
  whole?: ShownPatch;
  /** What the last step changed, if it built on other work. */
  own?: ShownPatch;
  /** The tasks of its thread and its chains whose work is in the whole diff. */
  earlier: Task[];
  hasLocalChanges: boolean;
  /** What of the work the whole diff does not show. */
  unseen: string[];
}

/** Git's encoding of an image would use up the room of the code after it. */
function withoutBinaryData(patch: string): string {
  const [start = '', ...parts] = patch.split(BINARY_MARK);
  const fromNextFile = (part: string): string => {
    const next = part.indexOf('\ndiff --git ');
    return next < 0 ? '' : part.slice(next + 1);
  };
  return [start, ...parts.map(fromNextFile)].join(BINARY_MARK);
}

async function shown(of: Task, download: Promise<Blob>): Promise<ShownPatch | undefined> {
  try {
    const text = withoutBinaryData(await (await download).text());
    return { of, text: text.slice(0, SHOWN_CHARACTERS), isCut: text.length > SHOWN_CHARACTERS };
  } catch (error) {
    return unlessGone(error);
  }
}

async function latestPatch(client: Client, steps: readonly Task[]): Promise<ShownPatch | undefined> {
  for (const step of steps.filter(({ spec }) => spec.workspace).reverse()) {
    const patch = await shown(
      step,
      client.artifact(step.id, PATCH_ARTIFACT, { generation: generationMeant(step, undefined) }),
    );
    if (patch) return patch;
  }
  return undefined;
}

function unseenIn(whole: ShownPatch | undefined): string[] {
  if (!whole) return ['The hub has no patch of this work, so none of it was shown.'];
  const cut = whole.isCut ? [`The diff is cut; muster diff ${shortId(whole.of.id)} prints all of it.`] : [];
  return [...cut, ...unreadableFiles(parsePatch(whole.text))];
}

/** A landing has no diff, so it is shown with its work, unless that has been removed. */
async function withItsWork(client: Client, landing: Task, workId: string): Promise<ReviewItem> {
  const work = await loadItem(client, workId).catch(unlessGone);
  return { ...(work ?? { task: landing, steps: [], earlier: [], hasLocalChanges: false, unseen: [] }), landing };
}

export async function loadItem(client: Client, id: string): Promise<ReviewItem> {
  const thread: Task[] = [];
  for await (const task of client.thread(id)) {
    thread.push(task);
    if (task.id !== id) continue;
    if (task.spec.land) return withItsWork(client, task, task.spec.land.task_id);
    const steps = stepsTo(task, thread);
    const generation = generationMeant(task, undefined);
    const own = task.result?.own_changes && (await shown(task, client.ownPatch(id, { generation })));
    const [whole, earlier, hasLocalChanges] = await Promise.all([
      latestPatch(client, steps),
      earlierSteps(client, task),
      task.spec.workspace !== undefined && startedFromLocalChanges(client, task),
    ]);
    return { task, steps, own, whole, earlier, hasLocalChanges, unseen: unseenIn(whole) };
  }
  throw new UserError(`task ${id} has been removed`);
}
