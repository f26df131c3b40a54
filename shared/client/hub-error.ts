import type { Problem } from '../src/problem.js';

/** A call that the hub refused, or that got no usable answer. */
export class HubError extends Error {
  override name = 'HubError';
  /**
   * The problem's own code, such as `not_found`; else `unreachable` (nothing was sent), `connection_lost` or
   * `timed_out` (the hub may have acted), or `bad_answer` (what answered is not a hub).
   */
  readonly code: string;
  /** The HTTP status, if there was an answer. */
  readonly status: number | undefined;
  /** The RFC 9457 body, if the hub sent one. */
  readonly problem: Problem | undefined;

  constructor(code: string, message: string, details: { status?: number; problem?: Problem; cause?: unknown } = {}) {
    super(message, { cause: details.cause });
    this.code = code;
    this.status = details.status;
    this.problem = details.problem;
  }

  /** Whether the hub, or its store, was away, so that the same call may work later. */
  get transient(): boolean {
    return this.status === undefined || (this.status >= 502 && this.status <= 504);
  }
}

/** For a task or a part of one that retention may have removed. */
export function unlessGone(error: unknown): undefined {
  if (error instanceof HubError && error.code === 'not_found') return undefined;
  throw error;
}

/** How a hub from before the setup cache refuses a step that is an object. A newer hub has other words. */
const OLD_SETUP_REFUSAL =
  /(\bsetup\[\d+\]: )must be text for sh -c, or a list of arguments[^;]*(?:; in YAML[^;]*quotes)?/g;
const TOO_OLD =
  'this hub is too old for a setup step with "run" and "cache"; upgrade it, or give the step as a plain command';

function withOldHubExplained(problem: Problem): Problem {
  const explained = (text: string): string => text.replace(OLD_SETUP_REFUSAL, `$1${TOO_OLD}`);
  const detail = explained(problem.detail);
  if (detail === problem.detail) return problem;
  const errors = problem.errors?.map(({ path, message }) => ({
    path,
    message: explained(`${path}: ${message}`).slice(path.length + 2),
  }));
  return { ...problem, detail, errors };
}

export function errorOfProblem(given: Problem): HubError {
  const problem = withOldHubExplained(given);
  return new HubError(problem.code, problem.detail, { status: problem.status, problem });
}

function hintFor(status: number): string {
  if (status === 407) return "check the user and password in the proxy's address";
  return status >= 500 ? 'the hub may be down' : 'check the address, with its scheme and path';
}

export function badAnswer(hub: string, status: number): HubError {
  const hint = hintFor(status);
  return new HubError('bad_answer', `${hub} answered ${status}, but not as a Muster hub; ${hint}`, { status });
}

export function errorOfAnswer(hub: string, status: number, body: string): HubError {
  try {
    const problem = JSON.parse(body);
    if (typeof problem.code === 'string' && typeof problem.detail === 'string') {
      return errorOfProblem({ ...problem, status });
    }
  } catch {
    // A proxy's own error page, most likely.
  }
  return badAnswer(hub, status);
}

const NEVER_SENT = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|EPROTO|ERR_PROXY|ERR_(TLS|SSL)_\w+|\w*CERT\w*|UNABLE_TO_\w+)$/;

export function errorOfNetwork(hub: string, cause: unknown): HubError {
  const { code = '', message = '' } = cause as { code?: string; message?: string };
  const reason = message.trim() || code;
  return NEVER_SENT.test(code)
    ? new HubError('unreachable', `cannot reach the hub at ${hub}: ${reason}`, { cause })
    : new HubError('connection_lost', `lost the connection to the hub at ${hub}: ${reason}`, { cause });
}

/** The hub's words, if it refused a token because it has expired. All refusals of a token share one code. */
export function expiryNotice(error: unknown): string | undefined {
  if (!(error instanceof HubError) || error.code !== 'unauthorized') return undefined;
  return /the token expired at \S+/.exec(error.message)?.[0];
}
