// A webhook as a few lines for a person. It is worded when it is sent, so that no commit has to look names up.
import { explainAttention } from '../../../shared/client/result-text.js';
import { shortId } from '../../../shared/client/short-id.js';
import type { Batch } from '../../../shared/src/batch.js';
import { formatRoughly } from '../../../shared/src/duration.js';
import type { Issue } from '../../../shared/src/operations.js';
import { Refusal } from '../../../shared/src/problem.js';
import { statusCounts } from '../../../shared/src/statuses.js';
import type { Task } from '../../../shared/src/task.js';
import { taskTitle } from '../../../shared/src/task-rules.js';
import { cost } from '../../../shared/src/usage.js';
import type { TaskNews } from '../core/views.js';
import { PAST_THE_END } from '../store/db/page.js';
import type { TaskSearch } from '../store/queue/task-search.js';
import type { TaskStore } from '../store/store.js';
import { inertLine } from './chat-text.js';

type Payload =
  | { type: 'task.ended' | 'task.attention'; data: TaskNews & { question?: string | null } }
  | { type: 'batch.ended'; data: Batch }
  | { type: 'issue.opened' | 'issue.resolved'; data: Issue };

interface Notice {
  lines: string[];
  /** On the dashboard. */
  place: string;
}

const TASKS_NAMED = 5;
const TITLE_LENGTH = 60;
const BRIEFLY = { brief: true, maxBytes: 8 * 1024 * 1024 };

/** Short, so that the rest of its line is not cut. */
function titleOf({ spec }: Task): string {
  const title = taskTitle(spec);
  return title.length > TITLE_LENGTH ? `${title.slice(0, TITLE_LENGTH - 1)}…` : title;
}

function reasonsOf(task: Task): string {
  return explainAttention(task)
    .map(({ reason, message }) => `${reason}: ${message}`)
    .join('; ');
}

function issueNotice({ message, suggested_action, severity, details }: Issue, isOpen: boolean): Notice {
  const place = typeof details.batch_id === 'string' ? `/tasks?batch_id=${details.batch_id}` : '/';
  const heading = `${severity === 'critical' ? 'Critical' : 'Warning'}: ${message}`;
  return { lines: isOpen ? [heading, suggested_action] : [`Resolved. It was: ${message}`], place };
}

export class Notices {
  constructor(
    private readonly tasks: Pick<TaskStore, 'locate' | 'getMany'>,
    private readonly search: Pick<TaskSearch, 'find'>,
    private readonly publicUrl: string | undefined,
  ) {}

  async textOf(payload: string): Promise<string> {
    const { lines, place } = await this.noticeOf(JSON.parse(payload));
    const link = this.publicUrl === undefined ? [] : [`${this.publicUrl}/dashboard#${place}`];
    return [...lines.map(inertLine), ...link].join('\n');
  }

  private noticeOf({ type, data }: Payload): Notice | Promise<Notice> {
    if (type === 'batch.ended') return this.ofBatch(data);
    if (type === 'task.ended' || type === 'task.attention') return this.ofTask(data);
    return issueNotice(data as Issue, type === 'issue.opened');
  }

  private async ofTask(news: TaskNews & { question?: string | null }): Promise<Notice> {
    const { id, status, question, attention, failure } = news;
    const task = await this.findTask(id);
    const title = task ? titleOf(task) : news.name;
    const subject = `Task ${shortId(id)}${title ? ` "${title}"` : ''}`;
    const spent = cost(news.usage);
    const place = `/tasks/${id}`;
    if (question) return { lines: [`${subject} has a question${spent ? `, after ${spent}` : ''}:`, question], place };
    const lines = [`${subject} ended as ${status}${spent ? `, for ${spent}` : ''}.`];
    // It may have been retried, or given a verdict, since.
    const isAsTold = task?.assignment_generation === news.assignment_generation && task.attention.length > 0;
    const reasons = isAsTold ? reasonsOf(task) : [attention.join(', '), failure?.message].filter(Boolean).join(': ');
    if (attention.length > 0) lines.push(`It needs attention. ${reasons}`);
    return { lines, place };
  }

  private async ofBatch({ id, name, counts, usage, attention, duration_ms, timed_out }: Batch): Promise<Notice> {
    const subject = `Batch ${name === null ? shortId(id) : `"${name}"`}`;
    const spent = cost(usage);
    const ending = `${timed_out ? 'timed out' : 'ended'} after ${formatRoughly(duration_ms)}`;
    const lines = [`${subject} ${ending}${spent ? `, for ${spent}` : ''}: ${statusCounts(counts)}.`];
    if (attention > 0) {
      const seqs = await this.search.find({ batch_id: id, attention: true }, PAST_THE_END, TASKS_NAMED);
      const needy = await this.tasks.getMany(seqs.toReversed(), BRIEFLY);
      lines.push(`${attention === 1 ? '1 task needs' : `${attention} tasks need`} attention.`);
      for (const { task } of needy) lines.push(`- "${titleOf(task)}": ${reasonsOf(task)}`);
      if (needy.length > 0 && attention > needy.length) lines.push(`- and ${attention - needy.length} more`);
    }
    return { lines, place: `/tasks?batch_id=${id}` };
  }

  /** Nothing once retention has removed it. */
  private async findTask(id: string): Promise<Task | undefined> {
    try {
      const { seq } = await this.tasks.locate(id);
      return (await this.tasks.getMany([seq], BRIEFLY))[0]?.task;
    } catch (error) {
      if (error instanceof Refusal) return undefined;
      throw error;
    }
  }
}
