import { Masker } from './masker.js';

const SHORTEST_SECRET_BYTES = 6;
const SECRET_NAME =
  /TOKEN(?!S|IZ)|SECRET|PASSW(OR)?D|PASSPHRASE|CREDENTIAL|(API|ACCESS|PRIVATE)_?KEY|(^|_)(KEYS?|PASS|AUTH|AUTHORIZATION|PAT|COOKIE|DSN)(_|$)|_PWD$/i;
/** These name where a secret is, or how it is used. */
const HARMLESS_NAME = /_(FILE|PATH|DIR|SOCK|TYPE|METHOD)$|^GIT_CONFIG_KEY_\d+$/i;
const URL_PASSWORD = /^[a-z][\w+.-]*:\/\/[^\s/:@]*:([^\s/@]+)@/i;

type Variables = Readonly<Record<string, string | undefined>>;

/** A secret also shows inside JSON, and line by line when a tool indents it or changes its line ends. */
function formsOf(secret: string): string[] {
  const lines = secret.split(/[\r\n]+/).map((line) => line.trim());
  return [secret.trim(), JSON.stringify(secret).slice(1, -1), ...lines].filter(
    (form) => Buffer.byteLength(form) >= SHORTEST_SECRET_BYTES,
  );
}

export const isSecretName = (name: string): boolean => SECRET_NAME.test(name) && !HARMLESS_NAME.test(name);

function secretsIn(variables: Variables): string[] {
  return Object.entries(variables).flatMap(([name, value = '']) => {
    return [isSecretName(name) ? value : '', URL_PASSWORD.exec(value)?.[1] ?? ''].flatMap(formsOf);
  });
}

/** What this sidecar must not let out: its tokens, and the values of variables that are named like secrets. */
export class Secrets {
  private readonly values: Set<string>;
  private common?: Masker;

  constructor(environments: readonly Variables[]) {
    this.values = new Set(environments.flatMap(secretsIn));
  }

  addToken(token: string): void {
    if (this.values.has(token)) return;
    this.values.add(token);
    this.common = undefined;
  }

  masker(taskEnv?: Variables): Masker {
    const own = taskEnv ? secretsIn(taskEnv) : [];
    if (own.length > 0) return new Masker([...new Set([...this.values, ...own])]);
    this.common ??= new Masker([...this.values]);
    return this.common;
  }
}
