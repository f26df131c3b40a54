import { StringDecoder } from 'node:string_decoder';
import { LineSplitter } from './line-splitter.js';
import type { Masker } from './masker.js';

export interface TextStream {
  write(chunk: Buffer): void;
  end(): void;
}

export interface TextSinks {
  /** Gets the text with its secrets masked. `held` comes next, but may begin a secret, and so must not be shown. */
  masked?(text: string, held: string): void;
  /** Gets each line as it was printed. */
  rawLine?(line: string): void;
}

/** Decodes one stream of a process. A character or a secret may be split across chunks. */
export function textStream(masker: Masker, { masked, rawLine }: TextSinks): TextStream {
  const decoder = new StringDecoder('utf8');
  const masking = masker.stream();
  const lines = rawLine && new LineSplitter(rawLine);
  const take = (text: string): void => {
    masked?.(masking.push(text), masking.held());
    lines?.push(text);
  };
  return {
    write: (chunk) => take(decoder.write(chunk)),
    end(): void {
      take(decoder.end());
      masked?.(masking.end(), '');
      lines?.end();
    },
  };
}
