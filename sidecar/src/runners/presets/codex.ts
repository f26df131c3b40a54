import { existsSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { type CodexTokens, codexSessions, fromTokens } from './codex-session.js';
import { faultOf } from './faults.js';
import { option, type Preset, unlessGiven } from './preset.js';
import { strictSchema } from './strict-schema.js';
import type { Transcript } from './transcript.js';

interface Item {
  id: string;
  type: string;
  status?: string;
  text?: string;
  message?: string;
  command?: string;
  aggregated_output?: string;
  changes?: { path: string; kind: string }[];
  server?: string;
  tool?: string;
  query?: string;
}

interface CodexEvent {
  type: string;
  thread_id?: string;
  item?: Item;
  message?: string;
  error?: { message?: string };
  usage?: CodexTokens;
}

const SANDBOX_FLAGS = ['--sandbox', '-s', '--dangerously-bypass-approvals-and-sandbox', '--yolo'];

/** An empty `.git` folder makes no repository, and Codex's sandbox can leave one behind in /tmp. */
function inRepository(folder: string): boolean {
  const git = join(folder, '.git');
  const isRoot = existsSync(join(git, 'HEAD')) || (existsSync(git) && statSync(git).isFile());
  return isRoot || (dirname(folder) !== folder && inRepository(dirname(folder)));
}

function toolCall({ type, command, changes, server, tool, query }: Item): [name: string, input: unknown] | undefined {
  if (type === 'command_execution') return ['shell', command];
  if (type === 'file_change') return ['edit', changes?.map(({ kind, path }) => `${kind} ${path}`).join(', ')];
  if (type === 'web_search') return ['search', query];
  return type.endsWith('_tool_call') ? [server ?? 'tool', tool] : undefined;
}

function readItem(transcript: Transcript, item: Item, completed: boolean): void {
  const call = toolCall(item);
  if (call) {
    transcript.toolStarted(item.id, ...call);
    if (item.status === 'declined') transcript.denied(call[0]);
    if (completed) transcript.toolEnded(item.id, item.aggregated_output ?? '', item.status === 'failed');
  } else if (item.type === 'error') transcript.note(item.message ?? '');
  else if (item.type === 'agent_message' && completed) transcript.said(item.text ?? '');
  else transcript.progressed();
}

function readEvent(transcript: Transcript, { type, thread_id, item, message = '', error, usage }: CodexEvent): void {
  if (item) readItem(transcript, item, type === 'item.completed');
  else if (type === 'thread.started') transcript.began(thread_id);
  else if (type === 'error') {
    // Runs that recover have these too. Only `turn.failed` ends one.
    transcript.note(message);
    transcript.retrying(faultOf(message, undefined, 'provider'));
  } else if (type === 'turn.failed') transcript.end({ kind: 'fault', fault: faultOf(error?.message ?? '') });
  else if (type === 'turn.completed') {
    if (usage) transcript.sessionTotals = fromTokens(usage);
    transcript.end({ kind: 'answered' });
  }
}

export const codex: Preset<CodexEvent> = {
  title: 'Codex',
  program: 'codex',
  install: 'npm install -g @openai/codex@latest',
  login: 'run "codex login", or set CODEX_API_KEY (OPENAI_API_KEY alone is not used)',
  variables: ['CODEX_*', 'OPENAI_*'],
  help: { args: ['exec', '--help'], flags: ['--json', '--sandbox', '--skip-git-repo-check'] },
  argv: ({ folder, model, session, schema, args }) => [
    ...['exec', '--json'],
    ...unlessGiven(args, SANDBOX_FLAGS, ['--sandbox', 'workspace-write']),
    ...option('-m', model),
    ...args,
    ...['-C', folder],
    ...(inRepository(folder) ? [] : unlessGiven(args, ['--skip-git-repo-check'], ['--skip-git-repo-check'])),
    ...option('--output-schema', schema?.file),
    ...option('resume', session),
    '-',
  ],
  schemaFor: strictSchema,
  read: (transcript) => ({ event: (event) => readEvent(transcript, event) }),
  sessions: codexSessions,
};
