/** A text cut at its placeholders. There is one more piece than there are names. */
export interface Template {
  pieces: string[];
  names: string[];
}

/** `pattern` is global. Its first group is a further `$`, which makes the placeholder plain text, and its second the name. */
export function parseTemplate(text: string, pattern: RegExp): Template {
  const template: Template = { pieces: [], names: [] };
  let piece = '';
  let from = 0;
  for (const { 0: whole, 1: escaped, 2: name = '', index } of text.matchAll(pattern)) {
    piece += text.slice(from, index);
    from = index + whole.length;
    if (escaped) piece += whole.slice(1);
    else {
      template.pieces.push(piece);
      template.names.push(name.trim());
      piece = '';
    }
  }
  template.pieces.push(piece + text.slice(from));
  return template;
}

/** In one pass, so a value that looks like a placeholder stays as it is. */
export function fillTemplate({ pieces, names }: Template, textOf: (name: string, place: number) => string): string {
  return pieces[0] + names.map((name, place) => textOf(name, place) + pieces[place + 1]).join('');
}
