export const MASK = '[masked]';

/** Masks a stream. The pieces that it returns add up to what `Masker.mask` makes of the whole. */
export interface StreamMasker {
  /** Holds back an ending that may be the start of a secret. */
  push(text: string): string;
  /** That ending, not masked: it may be looked at, and must not be shown. */
  held(): string;
  end(): string;
}

type Span = readonly [start: number, end: number];

/** Replaces secrets. Ones that overlap become a single mask, so that no part of either shows. */
export class Masker {
  constructor(private readonly secrets: readonly string[]) {}

  mask(text: string): string {
    const spans = this.find(text);
    return spans.length === 0 ? text : cover(text, spans, 0, text.length).text;
  }

  stream(): StreamMasker {
    let held = '';
    let heldUnderMask = 0;
    const release = (text: string, upTo: number): string => {
      const covered = cover(text, this.find(text), heldUnderMask, upTo);
      held = text.slice(upTo);
      heldUnderMask = covered.position - upTo;
      return covered.text;
    };
    return {
      push: (piece) => {
        const text = held + piece;
        return release(text, this.unfinishedFrom(text));
      },
      held: () => held,
      end: () => release(held, held.length),
    };
  }

  private find(text: string): Span[] {
    const spans: Span[] = [];
    for (const secret of this.secrets) {
      for (let at = text.indexOf(secret); at >= 0; at = text.indexOf(secret, at + 1)) {
        spans.push([at, at + secret.length]);
      }
    }
    return spans.sort((a, b) => a[0] - b[0]);
  }

  /** Where the longest ending of `text` begins that more text could turn into a secret. */
  private unfinishedFrom(text: string): number {
    let earliest = text.length;
    for (const secret of this.secrets) {
      const first = secret.charAt(0);
      let at = text.indexOf(first, text.length - secret.length + 1);
      while (at >= 0 && at < earliest && !secret.startsWith(text.slice(at))) at = text.indexOf(first, at + 1);
      if (at >= 0 && at < earliest) earliest = at;
    }
    return earliest;
  }
}

/** Masks `text` between `from` and `upTo`. `position` is past `upTo` when the last mask reaches further. */
function cover(text: string, spans: readonly Span[], from: number, upTo: number): { text: string; position: number } {
  let masked = '';
  let position = from;
  for (const [start, end] of spans) {
    if (start >= upTo) break;
    if (start >= position) masked += text.slice(position, start) + MASK;
    position = Math.max(position, end);
  }
  return { text: masked + text.slice(position, upTo), position: Math.max(position, upTo) };
}
