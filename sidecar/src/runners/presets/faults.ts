/** What went wrong, by an agent CLI's own account. */
export type FaultKind =
  | 'credentials'
  | 'model'
  | 'quota'
  | 'throttled'
  | 'provider'
  | 'refusal'
  | 'overflow'
  | 'outgrown'
  | 'schema_rejected'
  | 'schema_unmet'
  | 'session_missing'
  | 'other';

export interface Fault {
  kind: FaultKind;
  message: string;
  /** Milliseconds since the epoch, where an event gave it as a number. */
  resetsAt?: number;
  /** How long the CLI meant to wait before it tried again. */
  waitMs?: number;
}

/** Waiting does not mend these, however long the CLI would retry. */
export const HOPELESS: ReadonlySet<FaultKind> = new Set(['credentials', 'model', 'quota']);

const CLASSIFIED_LENGTH = 2_000;
const STATUS = /(?:\bstatus:? |"code": ?|API Error: )([45]\d\d)\b/i;

/** These say more than the status that comes with them: an empty account may be a 400, a 403 or a 429. */
const TELLING_WORDS: [RegExp, FaultKind][] = [
  [/no (?:rollout|conversation|previous sessions) found|error resuming session/i, 'session_missing'],
  [/invalid_json_schema|invalid schema|not a valid JSON Schema|input_schema/i, 'schema_rejected'],
  [/prompt is too long|input is too long|ran out of room|context.length.exceeded|maximum context length/i, 'overflow'],
  [
    /exceeds? (?:the )?context (?:window|limit)|input token count .{0,40}exceeds|request.too.large(?! for)/i,
    'overflow',
  ],
  [/disabled organi[sz]ation|organi[sz]ation (?:has been|is) (?:disabled|deactivated|suspended)/i, 'credentials'],
  [
    /account.(?:has been |was |is )?(?:deactivated|suspended|disabled)|deactivated_workspace|CONSUMER_SUSPENDED|has been suspended/i,
    'credentials',
  ],
  [
    /usage polic|content.(?:management )?(?:policy|filter)|safeguards flagged|(?:been|was) flagged|invalid_prompt/i,
    'refusal',
  ],
  [/response was blocked due to|PROHIBITED_CONTENT/i, 'refusal'],
  [/usage.limit|hit your .{0,40}(?:limit|cap)|out of credits|credit balance|insufficient_quota/i, 'quota'],
  [/^quota exceeded|exhausted your|upgrade to plus/i, 'quota'],
  [/model_not_found|\bmodels?\b.{0,160}(?:does not exist|not found|not supported|not available)/i, 'model'],
  [/API key (?:not valid|expired)|(?:invalid|incorrect) API key|not logged in|sign in again/i, 'credentials'],
  [
    /missing environment variable|refresh(?:ing)? (?:the )?OAuth token|OAuth (?:token|session) .{0,20}(?:expired|revoked)/i,
    'credentials',
  ],
];

const WORDS_WITHOUT_STATUS: [RegExp, FaultKind][] = [
  [/rate.?limit|too many requests|quota|resource.{1,10}exhausted/i, 'throttled'],
  [/unauthori[sz]ed|unauthenticated|authentication|forbidden/i, 'credentials'],
  [/high demand|overloaded|at capacity|unavailable|internal (?:server )?error|server.error/i, 'provider'],
  [
    /connection|disconnected|network|timed out|fetch failed|sending request|ECONN|EAI_AGAIN|: terminated\b/i,
    'provider',
  ],
];

function kindOfStatus(status: number): FaultKind {
  if (status === 401 || status === 403) return 'credentials';
  if (status === 402) return 'quota';
  if (status === 404) return 'model';
  if (status === 413) return 'overflow';
  if (status === 429) return 'throttled';
  return status === 408 ? 'provider' : 'other';
}

/** Classifies the text of an error event. Never give it an agent's words or a tool's output. */
export function faultOf(text: string, httpStatus?: number | null, otherwise: FaultKind = 'other'): Fault {
  const start = text.slice(0, CLASSIFIED_LENGTH).trim();
  const matching = (table: [RegExp, FaultKind][]): FaultKind | undefined =>
    table.find(([pattern]) => pattern.test(start))?.[1];
  const status = httpStatus ?? Number(STATUS.exec(start)?.[1]);
  if (status >= 500) return { kind: 'provider', message: text.trim() };
  const kind = matching(TELLING_WORDS) ?? (status ? kindOfStatus(status) : matching(WORDS_WITHOUT_STATUS));
  return { kind: kind === undefined || kind === 'other' ? otherwise : kind, message: text.trim() };
}
