import { Fragment, type VNode } from 'preact';
import { useMemo, useRef, useState } from 'preact/hooks';
import { type Attempt, type Client, HubError } from '../../../shared/client/index.js';
import { whyNotFinal } from '../../../shared/client/saved-work.js';
import { FilterInput } from '../controls/filter-input.js';
import { count } from '../controls/format.js';
import { Empty, Notice, Pending } from '../controls/layout.js';
import { Ago } from '../controls/time.js';
import { never, useQuery } from '../live/query.js';
import { TurnView } from './turn-view.js';
import { type Turn, turnsOf, turnsWith } from './turns.js';

const TURNS_A_PAGE = 200;

async function loadTurns(client: Client, taskId: string, generation: number): Promise<Turn[]> {
  try {
    return turnsOf(await client.transcript(taskId, { generation }));
  } catch (error) {
    if (error instanceof HubError && error.code === 'not_found') return [];
    throw error;
  }
}

function Pager({ start, total, onMove }: { start: number; total: number; onMove(start: number): void }): VNode {
  const lastStart = Math.floor((total - 1) / TURNS_A_PAGE) * TURNS_A_PAGE;
  const moves = {
    First: 0,
    Earlier: Math.max(0, start - TURNS_A_PAGE),
    Later: Math.min(lastStart, start + TURNS_A_PAGE),
    Last: lastStart,
  };
  return (
    <div class="actions">
      <span class="muted">
        {count(start + 1)}–{count(Math.min(total, start + TURNS_A_PAGE))} of {count(total)}
      </span>
      {Object.entries(moves).map(([label, to]) => (
        <button key={label} type="button" class="repeatable" disabled={to === start} onClick={() => onMove(to)}>
          {label}
        </button>
      ))}
    </div>
  );
}

function Conversation({ all }: { all: Turn[] }): VNode {
  const [{ text, start }, setView] = useState({ text: '', start: 0 });
  const top = useRef<HTMLElement>(null);
  const turns = useMemo(() => turnsWith(all, text), [all, text]);
  const shown = turns.slice(start, start + TURNS_A_PAGE);
  const hasIterations = all[0]?.entry.iteration !== all.at(-1)?.entry.iteration;
  const move = (to: number): void => {
    setView({ text, start: to });
    if ((top.current?.getBoundingClientRect().top ?? 0) < 0) top.current?.scrollIntoView();
  };
  return (
    <section ref={top} class="panel transcript" aria-label="Transcript">
      <header>
        <FilterInput
          type="search"
          label="Find in the transcript"
          value={text}
          onChange={(typed) => setView({ text: typed, start: 0 })}
        />
        {turns.length > TURNS_A_PAGE && <Pager start={start} total={turns.length} onMove={move} />}
      </header>
      {turns.length === 0 && <Empty title="Nothing in the transcript has that text" />}
      {shown.map((turn, position) => (
        <Fragment key={turn.index}>
          {hasIterations && turn.entry.iteration !== shown[position - 1]?.entry.iteration && (
            <h3>Iteration {turn.entry.iteration}</h3>
          )}
          <TurnView turn={turn} />
        </Fragment>
      ))}
    </section>
  );
}

function NoTranscript({ isOpen }: { isOpen: boolean }): VNode {
  return (
    <Empty title={isOpen ? 'No transcript yet' : 'This attempt has no transcript'}>
      <p>
        What a coding agent says and does is saved with each checkpoint, and when its attempt ends. Other runners and
        older sidecars leave only the log.
      </p>
    </Empty>
  );
}

export function TranscriptTab({ taskId, attempt }: { taskId: string; attempt: Attempt }): VNode {
  const { generation, outcome, checkpoint } = attempt;
  const { data: turns, error } = useQuery(
    `${outcome} ${checkpoint?.saved_at}`,
    (client) => loadTurns(client, taskId, generation),
    never,
  );
  if (!turns) return <Pending error={error} />;
  if (turns.length === 0) return <NoTranscript isOpen={outcome === null} />;
  const reason = whyNotFinal(attempt);
  return (
    <div class="stack">
      {checkpoint && reason && (
        <Notice state={outcome === null ? 'running' : 'warning'} title="This is as of the last checkpoint">
          <p>
            It was saved <Ago time={checkpoint.saved_at} />; {reason}.
          </p>
        </Notice>
      )}
      <Conversation all={turns} />
    </div>
  );
}
