export interface FieldError {
  /** Such as `timeout` or `tasks[3].labels.team`; empty for the value as a whole. */
  path: string;
  message: string;
}

/** An RFC 9457 error body. */
export interface Problem {
  type: string;
  title: string;
  status: number;
  code: string;
  detail: string;
  errors?: FieldError[];
  /** With `idempotency_mismatch`: the task, or the batch, that the key was first used for. */
  task_id?: string;
  batch_id?: string;
}

const PROBLEMS = {
  invalid_json: [400, 'Invalid JSON'],
  invalid_request: [400, 'Invalid request'],
  unauthorized: [401, 'Unauthorized'],
  forbidden: [403, 'Forbidden'],
  not_found: [404, 'Not found'],
  conflict: [409, 'Conflict'],
  too_large: [413, 'Too large'],
  idempotency_mismatch: [422, 'Idempotency key reused'],
  too_many_requests: [429, 'Too many requests'],
  internal_error: [500, 'Internal error'],
  store_unavailable: [503, 'Store unavailable'],
  hub_busy: [503, 'Hub busy'],
  link_down: [503, 'Link down'],
} as const;

export type ProblemCode = keyof typeof PROBLEMS;

/** A refusal that is the caller's to read: it becomes a problem body, or one line on a terminal. */
export class Refusal extends Error {
  constructor(
    readonly code: ProblemCode,
    detail: string,
    readonly errors?: FieldError[],
    private readonly about?: Pick<Problem, 'task_id' | 'batch_id'>,
  ) {
    super(detail);
    this.name = 'Refusal';
  }

  toProblem(): Problem {
    const [status, title] = PROBLEMS[this.code];
    const { code, message: detail, errors, about } = this;
    return { type: 'about:blank', title, status, code, detail, errors, ...about };
  }
}

const ERRORS_IN_SUMMARY = 3;
/** Validation stops once it has found this many. */
export const MOST_ERRORS = 100;

function describeError({ path, message }: FieldError): string {
  return path ? `${path}: ${message}` : message;
}

export function summarizeErrors(errors: readonly FieldError[], describe = describeError): string {
  const shown = errors.slice(0, ERRORS_IN_SUMMARY).map(describe);
  const more = errors.length - shown.length;
  const bound = errors.length >= MOST_ERRORS ? 'at least ' : '';
  return shown.join('; ') + (more > 0 ? `; and ${bound}${more} more` : '');
}

export function invalidRequest(errors: readonly FieldError[]): Refusal {
  return new Refusal('invalid_request', summarizeErrors(errors), errors.slice(0, MOST_ERRORS));
}

/** A mistake in what the user gave or set up. The CLI prints its message alone, with no stack. */
export class UserError extends Error {
  override name = 'UserError';
}

export function messageOf(error: unknown): string {
  if (error instanceof AggregateError && !error.message) return messageOf(error.errors[0]);
  return error instanceof Error ? error.message : String(error);
}
