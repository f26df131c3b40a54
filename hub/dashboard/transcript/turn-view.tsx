import type { VNode } from 'preact';
import type { TranscriptEntry } from '../../../shared/client/index.js';
import { formatBytes } from '../../../shared/src/limits.js';
import { Fold } from '../controls/fold.js';
import { dateTime } from '../controls/format.js';
import { Tag } from '../controls/status.js';
import { Output, Text } from '../controls/text.js';
import { gistOf, inputText, type Turn } from './turns.js';

/** A page holds many messages, so each shows less at first than a text that stands alone. */
const SPEECH_CHARS = 3_000;
const SPEAKERS: Partial<Record<TranscriptEntry['kind'], string>> = { prompt: 'Prompt', message: 'Agent' };

function Clock({ at }: { at: string }): VNode {
  return (
    <time class="muted" dateTime={at} title={dateTime(at)}>
      {new Date(at).toLocaleTimeString()}
    </time>
  );
}

function Omission({ entry: { omitted_bytes } }: { entry: TranscriptEntry }): VNode | null {
  if (!omitted_bytes) return null;
  return <p class="omission muted">{formatBytes(omitted_bytes)} from the middle of this was not kept.</p>;
}

function Speech({ entry }: { entry: TranscriptEntry }): VNode {
  return (
    <article class={`speech ${entry.kind}`}>
      <header>
        <b>{SPEAKERS[entry.kind] ?? 'Note'}</b> <Clock at={entry.at} />
      </header>
      <Text text={entry.text} firstChars={SPEECH_CHARS} />
      <Omission entry={entry} />
    </article>
  );
}

function ToolResult({ result }: { result: TranscriptEntry | undefined }): VNode {
  if (!result?.text) return <p class="padded muted">{result ? 'It returned nothing.' : 'No result was recorded.'}</p>;
  return (
    <div class="tool-result">
      <Output text={result.text} />
      <Omission entry={result} />
    </div>
  );
}

function Unfolded({ turn: { entry, result } }: { turn: Turn }): VNode {
  if (entry.kind === 'tool_result') return <ToolResult result={entry} />;
  return (
    <>
      <Text text={inputText(entry)} />
      <Omission entry={entry} />
      {entry.kind === 'tool_call' && <ToolResult result={result} />}
    </>
  );
}

export function TurnView({ turn }: { turn: Turn }): VNode {
  const { entry, result } = turn;
  if (!['thinking', 'tool_call', 'tool_result'].includes(entry.kind)) return <Speech entry={entry} />;
  const summary = (
    <>
      <b class="clip">{entry.kind === 'thinking' ? 'Thinking' : (entry.tool ?? 'Tool')}</b>
      <span class="gist clip muted">{gistOf(entry)}</span>
      {(result ?? entry).failed && <Tag tone="bad">failed</Tag>}
      <Clock at={entry.at} />
    </>
  );
  return (
    <Fold class={`step ${entry.kind}`} summary={summary}>
      <Unfolded turn={turn} />
    </Fold>
  );
}
