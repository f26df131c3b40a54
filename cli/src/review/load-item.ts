// All that one screen of a review shows.
import { type Client, HubError, type Task } from '../../../shared/client/index.js';
import { stepsTo } from '../../../shared/client/threads.js';
import { UserError } from '../../../shared/src/problem.js';
import { PATCH_ARTIFACT } from '../../../shared/src/statuses.js';
import { generationMeant } from '../hub-access/attempts.js';

const SHOWN_CHARACTERS = 2 * 1024 * 1024;
const BINARY_MARK = '\nGIT binary patch\n';

export interface ShownPatch {
  /** The step that saved it. A last step that failed early has none. */
  of: Task;
  text: string;
  isCut: boolean;
}

export interface ReviewItem {
  task: Task;
  /** First to last. The last is `task`. */
  steps: Task[];
  whole?: ShownPatch;
  /** What the last step changed, if it built on other work. */
  own?: ShownPatch;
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
    if (error instanceof HubError && error.code === 'not_found') return undefined;
    throw error;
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

export async function loadItem(client: Client, id: string): Promise<ReviewItem> {
  const thread: Task[] = [];
  for await (const task of client.thread(id)) {
    thread.push(task);
    if (task.id !== id) continue;
    const steps = stepsTo(task, thread);
    const generation = generationMeant(task, undefined);
    const own = task.result?.own_changes && (await shown(task, client.ownPatch(id, { generation })));
    return { task, steps, own, whole: await latestPatch(client, steps) };
  }
  throw new UserError(`task ${id} has been removed`);
}
