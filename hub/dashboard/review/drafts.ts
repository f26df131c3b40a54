// What the user has written for a follow-up or a message and not yet sent, by task. The browser keeps it across a reload.
import { useLayoutEffect, useState } from 'preact/hooks';
import { recall, remember } from '../app/storage.js';
import type { LineComment } from './comments.js';

export const DRAFT_LIMITS = { comments: 100, commentChars: 2_000, textChars: 50_000 } as const;
const DRAFTS_KEPT = 100;
/** A browser gives an origin about five times this. */
const STORED_CHARS = 1_000_000;

export interface Draft {
  /** The general text, or a command. */
  text: string;
  comments: LineComment[];
  /** The idempotency key, from the first time that it was sent. */
  key?: string;
  /** The question that a message answers. Without one it steers. */
  questionId?: number;
}

const BLANK: Draft = { text: '', comments: [] };
const listeners = new Set<() => void>();
/** Serves alone if the browser forbids storage. The oldest comes first. */
let drafts = new Map<string, Draft>();
let stored: string | undefined;

function isDraft(draft: Partial<Draft> | null): boolean {
  const isComment = ({ path, quote, text }: LineComment): boolean =>
    [path, quote, text].every((field) => typeof field === 'string');
  return typeof draft?.text === 'string' && Array.isArray(draft.comments) && draft.comments.every(isComment);
}

/** Takes in what another tab has written, and a sign-out. */
function readStorage(): void {
  const text = recall('drafts');
  if (text === stored) return;
  stored = text;
  try {
    drafts = new Map((JSON.parse(text ?? '[]') as [string, Draft][]).filter(([, draft]) => isDraft(draft)));
  } catch {
    drafts = new Map();
  }
}

function writeStorage(): void {
  const kept = [...drafts].slice(-DRAFTS_KEPT);
  while (kept.length > 1 && JSON.stringify(kept).length > STORED_CHARS) kept.shift();
  drafts = new Map(kept);
  remember('drafts', JSON.stringify(kept));
  stored = recall('drafts');
}

export function hasWriting({ text, comments }: Draft): boolean {
  return text.trim() !== '' || comments.length > 0;
}

export function changeDraft(taskId: string, change: (draft: Draft) => Partial<Draft>): Draft {
  readStorage();
  const before = drafts.get(taskId) ?? BLANK;
  const draft = { ...before, ...change(before) };
  drafts.delete(taskId);
  if (draft.text || draft.comments.length > 0 || draft.key) drafts.set(taskId, draft);
  writeStorage();
  for (const listener of listeners) listener();
  return draft;
}

export function discardDraft(taskId: string): void {
  changeDraft(taskId, () => ({ ...BLANK, key: undefined }));
}

export function useDraft(taskId: string): Draft {
  const [, setSeen] = useState<Draft>();
  useLayoutEffect(() => {
    const update = (): void => setSeen(drafts.get(taskId));
    const updateFromStorage = (): void => {
      readStorage();
      update();
    };
    updateFromStorage();
    listeners.add(update);
    addEventListener('storage', updateFromStorage);
    return () => {
      listeners.delete(update);
      removeEventListener('storage', updateFromStorage);
    };
  }, [taskId]);
  return drafts.get(taskId) ?? BLANK;
}
