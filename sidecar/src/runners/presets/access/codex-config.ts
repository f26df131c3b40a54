// Codex's settings as they are outside: the user's file, with the runner's `args` over it.
import { join } from 'node:path';
import { parse } from 'smol-toml';
import { isObject, type JsonObject } from '../../../../../shared/src/json-object.js';
import { notSignedIn } from './access.js';
import { objectOf, textAt, textOf } from './user-files.js';

const ABOUT_PROVIDER = /^\s*(?:model_providers?|openai_base_url|chatgpt_base_url|profile)\s*[.=]/;
const OPTION = /^(?:(-c|-p)=?|(--config|--profile)(?:=|$))(.*)$/s;

interface Argument {
  words: string[];
  config?: string;
  profile?: string;
}

function argumentsIn(args: readonly string[]): Argument[] {
  const found: Argument[] = [];
  for (let index = 0; index < args.length; index++) {
    const word = args[index] as string;
    const [, short, long, joined] = OPTION.exec(word) ?? [];
    const flag = short ?? long;
    const words = flag && !joined ? [word, args[++index] ?? ''] : [word];
    const value = joined || words[1];
    found.push({ words, ...(flag && (flag === '-c' || flag === '--config' ? { config: value } : { profile: value })) });
  }
  return found;
}

/** Without those that choose the provider: the gateway has read them, and they may hold a key. */
export function argsInside(args: readonly string[]): string[] {
  const isOutside = ({ config = '', profile }: Argument): boolean =>
    profile !== undefined || ABOUT_PROVIDER.test(config);
  return argumentsIn(args).flatMap((each) => (isOutside(each) ? [] : each.words));
}

function layered(under: JsonObject, over: JsonObject): JsonObject {
  const merged = Object.entries(over).map(([key, value]) => [
    key,
    isObject(value) ? layered(objectOf(under[key]), value) : value,
  ]);
  return { ...under, ...Object.fromEntries(merged) };
}

function tomlAt(path: string): JsonObject {
  try {
    return parse(textAt(path) ?? '');
  } catch {
    // The parser's own message quotes the file.
    throw notSignedIn(`${path} is not valid TOML, so Codex's provider is not known.`);
  }
}

/** As Codex does, it takes a value that is not TOML for text. */
function override(text: string): JsonObject {
  const [key, ...value] = text.split('=');
  for (const form of [text, `${key}=${JSON.stringify(value.join('='))}`]) {
    try {
      return parse(form);
    } catch {
      // Try the next.
    }
  }
  return {};
}

export function codexConfig(folder: string, args: readonly string[]): JsonObject {
  const given = argumentsIn(args);
  const base = tomlAt(join(folder, 'config.toml'));
  const overrides = given.flatMap(({ config }) => (config ? [override(config)] : [])).reduce(layered, {});
  const profile = given.findLast((each) => each.profile)?.profile ?? textOf(overrides.profile ?? base.profile);
  const ofProfile = profile
    ? [objectOf(objectOf(base.profiles)[profile]), tomlAt(join(folder, `${profile}.config.toml`))]
    : [];
  return [...ofProfile, overrides].reduce(layered, base);
}
