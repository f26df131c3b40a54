import { LIMITS } from '../../../../shared/src/limits.js';
import { type Fault, faultOf } from './faults.js';
import { savedTotals } from './gemini-session.js';
import { usageOf } from './metering.js';
import { type EventReader, option, type Preset, unlessGiven } from './preset.js';
import type { Transcript } from './transcript.js';

interface GeminiEvent {
  type: string;
  session_id?: string;
  role?: string;
  content?: string;
  tool_id?: string;
  tool_name?: string;
  parameters?: unknown;
  output?: string;
  status?: string;
  message?: string;
  error?: { type?: string; message?: string };
  stats?: Record<string, number>;
}

const RETRY_LINE = /^Attempt \d+ failed\b/;
const TURN_LIMIT = /max(?:imum)? session turns/i;
const EXIT_NO_LOGIN = 41;
const EXIT_TURN_LIMIT = 53;
/** After an API error the exit code is the HTTP status, of which only the low byte survives. */
const STATUS_BY_EXIT = new Map([401, 403, 429, 500, 502, 503, 504].map((status) => [status % 256, status]));

class GeminiReader implements EventReader<GeminiEvent> {
  private lastTool = 'tool';
  private lastError?: string;

  constructor(private readonly transcript: Transcript) {}

  event(event: GeminiEvent): void {
    const { transcript } = this;
    const { type, tool_id = '', content = '', error } = event;
    if (type === 'init') transcript.began(event.session_id);
    else if (type === 'message' && event.role === 'assistant') {
      transcript.answer += content;
      if (transcript.answer.length > 4 * LIMITS.outputBytes) {
        transcript.answer = transcript.answer.slice(-2 * LIMITS.outputBytes);
      }
      transcript.spoke(content);
    } else if (type === 'tool_use') {
      // What it said before a tool call was not its answer.
      transcript.answer = '';
      this.lastTool = event.tool_name ?? 'tool';
      transcript.toolStarted(tool_id, this.lastTool, event.parameters);
    } else if (type === 'tool_result') {
      if (/policy|denied/i.test(error?.type ?? '')) transcript.denied(this.lastTool);
      transcript.toolEnded(tool_id, event.output ?? error?.message ?? '', event.status === 'error');
    } else if (type === 'error') {
      this.lastError = event.message;
      transcript.note(event.message ?? '');
    } else if (type === 'result') this.result(event);
  }

  /** Its retries show nowhere else. Tools do not write here. */
  stderr(line: string): void {
    if (!RETRY_LINE.test(line) || this.transcript.ending) return;
    const fault = faultOf(line, undefined, 'provider');
    // It retries only what it expects to pass, such as a quota for one minute.
    this.transcript.retrying(fault.kind === 'quota' ? { ...fault, kind: 'throttled' } : fault);
  }

  exited(code: number | null): void {
    const { ending } = this.transcript;
    const fail = (fault: Fault): void => this.transcript.end({ kind: 'fault', fault });
    const status = STATUS_BY_EXIT.get(code ?? 0);
    if (code === EXIT_TURN_LIMIT) this.transcript.end({ kind: 'limit', message: 'Reached model.maxSessionTurns' });
    else if (code === EXIT_NO_LOGIN) fail({ kind: 'credentials', message: 'No usable login was found' });
    else if (status && ending?.kind === 'fault') fail(faultOf(ending.fault.message, status));
  }

  private result({ status, error, stats }: GeminiEvent): void {
    const { transcript } = this;
    // Unlike the other two, its figures start at zero when it resumes a session.
    if (stats) transcript.usage = usageOf(stats.input_tokens, stats.cached, stats.output_tokens);
    const message = error?.message ?? this.lastError ?? 'It gave no reason';
    if (TURN_LIMIT.test(message)) transcript.end({ kind: 'limit', message });
    else if (status === 'success') transcript.end({ kind: 'answered' });
    else transcript.end({ kind: 'fault', fault: faultOf(message, undefined, transcript.retry?.fault.kind) });
  }
}

export const gemini: Preset<GeminiEvent> = {
  title: 'Gemini CLI',
  program: 'gemini',
  install: 'npm install -g @google/gemini-cli@latest',
  login: 'run "gemini" and sign in, or set GEMINI_API_KEY',
  variables: ['GEMINI_*', 'GOOGLE_GEMINI_*', 'GOOGLE_GENAI_*', 'GOOGLE_API_KEY', 'GOOGLE_CLOUD_*'],
  help: { args: ['--help'], flags: ['--skip-trust', '--approval-mode', '--output-format'] },
  // It would start itself a second time, which on a busy machine outlasts a probe.
  quickStart: { GEMINI_CLI_NO_RELAUNCH: 'true' },
  sessionsByFolder: true,
  argv: ({ model, session, args }) => [
    '--skip-trust',
    ...unlessGiven(args, ['--approval-mode', '--yolo', '-y'], ['--approval-mode', 'yolo']),
    ...option('-m', model),
    ...['-o', 'stream-json'],
    ...option('--resume', session),
    ...args,
  ],
  read: (transcript) => new GeminiReader(transcript),
  savedTotals,
};
