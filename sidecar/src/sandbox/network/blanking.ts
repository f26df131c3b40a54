import { Transform } from 'node:stream';

/** A shorter key is a stand-in such as "ollama", which an answer may hold as a word. */
const SHORTEST_KEY = 12;

export const realKeys = (keys: readonly string[]): string[] => keys.filter((key) => key.length >= SHORTEST_KEY);

/** Keeps the text's length, so that a `content-length` still holds. */
export function blanked(text: string, keys: readonly string[]): string {
  return realKeys(keys).reduce((rest, key) => rest.replaceAll(key, '*'.repeat(key.length)), text);
}

/** How much of the end of `text` could be the beginning of `key`. */
function overlap(text: string, key: string): number {
  const first = key.charAt(0);
  for (let at = text.indexOf(first, text.length - key.length + 1); at >= 0; at = text.indexOf(first, at + 1)) {
    if (key.startsWith(text.slice(at))) return text.length - at;
  }
  return 0;
}

/** Blanks `keys` in a stream of any bytes. It holds back only what may be a key's beginning, so events are not delayed. */
export function blanking(keys: readonly string[]): Transform {
  let held = '';
  return new Transform({
    transform(chunk: Buffer, _encoding, done): void {
      const text = blanked(held + chunk.toString('latin1'), keys);
      const safe = text.length - Math.max(0, ...realKeys(keys).map((key) => overlap(text, key)));
      held = text.slice(safe);
      done(null, Buffer.from(text.slice(0, safe), 'latin1'));
    },
    flush: (done) => done(null, Buffer.from(held, 'latin1')),
  });
}
