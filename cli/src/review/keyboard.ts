// Keys, one at a time. One that comes while nothing waits for it is dropped: it was not meant for what is shown next.
import { emitKeypressEvents, type Interface, type Key } from 'node:readline';
import { LIMITS } from '../../../shared/src/limits.js';

/** How long an Escape waits to see whether it begins the code of another key. */
const ESCAPE_MS = 50;
const PASTE_MARKS: Record<string, boolean> = { 'paste-start': true, 'paste-end': false };

/** A character, or a name such as `down`, `return` or `ctrl-c`. */
type KeyName = string;

export class Keyboard {
  private listener?: (name: KeyName, text: string, isPasted: boolean) => void;
  private isPasting = false;
  /** Whether the latest key was dropped, as the rest of a word is when a slow link delivers it in one piece. */
  hasDropped = false;

  /** `onInterrupt` is for Ctrl-C, which a raw terminal does not turn into a signal, and for a terminal that closes. */
  constructor(
    private readonly input: NodeJS.ReadStream,
    private readonly onInterrupt: () => void,
  ) {
    emitKeypressEvents(input, { escapeCodeTimeout: ESCAPE_MS } as unknown as Interface);
    input.setRawMode(true).on('keypress', this.take).on('end', onInterrupt).resume();
  }

  close(): void {
    this.input.off('keypress', this.take).off('end', this.onInterrupt).setRawMode(false).pause();
  }

  /** Calls `handle` with each key until that returns something. Pasted text is no key. */
  until<Choice>(handle: (name: KeyName) => Choice | undefined): Promise<Choice> {
    return this.listen((name, _text, isPasted) => (isPasted ? undefined : handle(name)));
  }

  /** Resolves on Enter, or on Escape with `isCancelled`. A line end in pasted text is part of the text. */
  readText(start: string, onChange: (text: string) => void): Promise<{ text: string; isCancelled: boolean }> {
    let text = start;
    onChange(text);
    return this.listen((name, typed, isPasted) => {
      if (!isPasted && ['return', 'enter', 'escape'].includes(name)) return { text, isCancelled: name === 'escape' };
      if (name === 'backspace') text = text.replace(/.$/su, '');
      else if (name === 'ctrl-w') text = text.trimEnd().replace(/(?<!\S)\S+$/, '');
      else if (name === 'alt-return') text += '\n';
      else if (name === 'ctrl-u') text = '';
      else if (text.length < LIMITS.promptBytes) text += typed.replace('\r', '\n').replace(/[^\P{Cc}\t\n]/gu, '');
      if (!isPasted) onChange(text);
      return undefined;
    });
  }

  private listen<Value>(
    handle: (...event: Parameters<NonNullable<Keyboard['listener']>>) => Value | undefined,
  ): Promise<Value> {
    return new Promise((resolve) => {
      this.listener = (...event) => {
        const value = handle(...event);
        if (value === undefined) return;
        this.listener = undefined;
        resolve(value);
      };
    });
  }

  private readonly take = (text: string | undefined, key: Key): void => {
    const isCharacter = text !== undefined && /^\P{Cc}+$/u.test(text);
    const alt = key.meta && key.name !== 'escape' ? 'alt-' : '';
    const name = isCharacter ? text : `${key.ctrl ? 'ctrl-' : alt}${key.name}`;
    this.isPasting = PASTE_MARKS[name] ?? this.isPasting;
    if (name === 'ctrl-c') this.onInterrupt();
    this.hasDropped = this.listener === undefined;
    this.listener?.(name, text ?? '', this.isPasting);
  };
}
