// The reader's way through the list: its rows, the one that is shown, and the moves between them.
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Task } from '../../../shared/client/index.js';
import { href, type Route, replaceAddress } from '../app/route.js';
import {
  byCause,
  type Entry,
  type Listed,
  type Outcome,
  waits,
  withListed,
  withOutcome,
  withShown,
} from './entries.js';

/** In the address, for the place after the last row. */
const END = 'end';

/** Kept while the reader looks at a task's own page, so that Back finds the rows as they were. */
let lastRead: { list: string; entries: Entry[] } | undefined;

export interface Reading {
  /** Undefined until the hub has answered. */
  entries: Entry[] | undefined;
  shownId: string | undefined;
  addressOf(id: string): string;
  move(step: 1 | -1): void;
  onShown(task: Task): void;
  /** Goes on to the next row that waits, unless the reader has moved meanwhile. */
  settle(id: string, outcome: Outcome, landingId?: string): void;
}

export function useReading({ path, params }: Route, listed: Listed | undefined, isGrouped: boolean): Reading {
  const list = href(path, { ...params, task: undefined });
  const [held, setHeld] = useState(params.task && lastRead?.list === list ? lastRead.entries : undefined);
  const entries = held && isGrouped ? [...byCause(held).values()].flat() : held;
  const addressOf = (id: string): string => href(path, { ...params, task: id });
  const show = (entry: Entry | undefined): void => replaceAddress(addressOf(entry?.task.id ?? END));
  /** An action ends after the render that began it, and perhaps after the view has gone. */
  const present = useRef({ entries, shownId: params.task });
  present.current = { entries, shownId: params.task };

  useLayoutEffect(() => {
    if (listed) setHeld((before = []) => withListed(before, listed));
  }, [listed]);
  useLayoutEffect(() => {
    lastRead = held && { list, entries: held };
    const first = entries?.find(waits);
    if (!params.task && first) show(first);
  }, [held, params.task]);
  useLayoutEffect(
    () => () => {
      present.current.shownId = undefined;
    },
    [],
  );

  return {
    entries,
    shownId: params.task === END ? undefined : params.task,
    addressOf,
    move(step) {
      if (!entries?.length) return;
      const at = entries.findIndex(({ task }) => task.id === params.task);
      if (at < 0) show(step === 1 ? entries.find(waits) : entries.at(-1));
      else if (at + step >= 0) show(entries[at + step]);
    },
    onShown: (task) => setHeld((before = []) => withShown(before, task)),
    settle(id, outcome, landingId) {
      setHeld((before = []) => withOutcome(before, id, outcome, landingId));
      const { entries: rows = [], shownId } = present.current;
      if (shownId === id) show(rows.slice(rows.findIndex(({ task }) => task.id === id) + 1).find(waits));
    },
  };
}
