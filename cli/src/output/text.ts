/** Control characters, and the marks that reorder text on screen. */
const UNSAFE = /[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;

function visible(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
}

/** Text from a task or a hub, on one line and unable to command a terminal. */
export function oneLine(text: string): string {
  return text
    .replace(/\s+/g, (space) => (/^ +$/.test(space) ? space : ' '))
    .trim()
    .replace(UNSAFE, visible);
}
