// Chat services act on text: they notify whom it mentions, and hide an address behind a label.
import { stripVTControlCharacters } from 'node:util';
import { abridged } from '../../../shared/client/result-text.js';

/** A joiner stays, since emoji and several scripts need it. */
const UNSEEN = /(?![\s\u200c\u200d])[\p{Cc}\p{Cf}]/gu;
/** `@here`, Slack's `<!channel>`, `<#C1>` and `<https://…|label>`, and Markdown's `[label](address)`. */
const TRIGGER = /@|<(?=[!#]|\w+:)|(?<=\])\(/g;
const FULL_WIDTH_OFFSET = 0xfee0;
const SLACK_ESCAPES: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;' };

/** One short line, in which each sign that a chat would act on is its full-width look-alike. */
export function inertLine(text: string): string {
  const line = abridged(stripVTControlCharacters(text).toWellFormed().replace(UNSEEN, ''));
  return line.replace(TRIGGER, (sign) => String.fromCharCode(sign.charCodeAt(0) + FULL_WIDTH_OFFSET));
}

export function slackBody(text: string): string {
  const escaped = text.replace(/[&<>]/g, (sign) => SLACK_ESCAPES[sign] as string);
  return JSON.stringify({ text: escaped, mrkdwn: false, unfurl_links: false, unfurl_media: false });
}
