import type { ComponentChildren, VNode } from 'preact';
import { ENDED_STATUSES, OPEN_STATUSES, type StatusCounts, type TaskStatus } from '../../../shared/src/statuses.js';
import { count, words } from './format.js';

export type Tone = 'good' | 'warn' | 'bad' | 'busy' | 'quiet';

/** Each has a mark as well as a tone, so that colour is never the only sign. */
const MARKS = {
  tick: 'M5 8.2l2 2 4-4.4',
  cross: 'M5.6 5.6l4.8 4.8m0-4.8l-4.8 4.8',
  alert: 'M8 4.6v4m0 2.6v.1',
  dash: 'M5.2 8h5.6',
  clock: 'M8 4.6V8l2.2 1.4',
  dot: 'M8 7a1 1 0 1 0 0 2a1 1 0 1 0 0-2',
  query: 'M6.1 6.2a1.9 1.9 0 1 1 2.9 1.6q-1 .5-1 1.2m0 2.5v.1',
  play: 'M6.8 5.8v4.4L10.2 8z',
} as const;

const LOOKS = {
  queued: ['quiet', 'clock'],
  assigned: ['busy', 'clock'],
  running: ['busy', 'play'],
  completed: ['good', 'tick'],
  partial_pass: ['warn', 'alert'],
  failed: ['bad', 'cross'],
  dead_letter: ['bad', 'cross'],
  cancelled: ['quiet', 'dash'],
  released: ['quiet', 'dash'],
  question: ['warn', 'query'],
  asked: ['quiet', 'query'],
  online: ['good', 'tick'],
  draining: ['warn', 'clock'],
  offline: ['bad', 'dash'],
  passed: ['good', 'tick'],
  to_review: ['busy', 'dot'],
  accepted: ['good', 'tick'],
  rejected: ['quiet', 'cross'],
  warning: ['warn', 'alert'],
  critical: ['bad', 'alert'],
} as const satisfies Record<TaskStatus, unknown> & Record<string, readonly [Tone, keyof typeof MARKS]>;

export type State = keyof typeof LOOKS;

/** An assigned task is about to run, so the two are counted and filtered as one. */
export const STATUS_GROUPS: [TaskStatus, ...TaskStatus[]][] = [
  ['queued'],
  ['running', 'assigned'],
  ...ENDED_STATUSES.map((status): [TaskStatus] => [status]),
];

export function toneOf(state: State): Tone {
  return LOOKS[state][0];
}

export function Mark({ state }: { state: State }): VNode {
  return (
    <svg class={`mark ${toneOf(state)}`} viewBox="0 0 16 16" aria-hidden="true">
      <circle cx="8" cy="8" r="7.5" />
      <path d={MARKS[LOOKS[state][1]]} />
    </svg>
  );
}

export function Status({ state, label = words(state) }: { state: State; label?: string }): VNode {
  return (
    <span class={`status ${toneOf(state)}`}>
      <Mark state={state} />
      <span>{label}</span>
    </span>
  );
}

export function Tag({ tone = 'quiet', children }: { tone?: Tone; children: ComponentChildren }): VNode {
  return <span class={`tag ${tone}`}>{children}</span>;
}

export function Meter({ share, tone, label }: { share: number; tone: Tone; label: string }): VNode {
  return (
    <span class="bar" role="img" aria-label={label}>
      <span class={tone} style={{ width: `${Math.min(1, share) * 100}%` }} />
    </span>
  );
}

export function StatusBar({ counts }: { counts: StatusCounts }): VNode {
  const present = [...ENDED_STATUSES, ...OPEN_STATUSES.toReversed()].filter((status) => counts[status]);
  const label = present.map((status) => `${count(counts[status])} ${words(status).toLowerCase()}`).join(', ');
  return (
    <span class="bar" role="img" aria-label={label} title={label}>
      {present.map((status) => (
        <span key={status} class={status === 'queued' ? '' : toneOf(status)} style={{ flexGrow: counts[status] }} />
      ))}
    </span>
  );
}
