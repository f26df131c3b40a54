// The sidecar's `repositories`: which addresses it will fetch.
import { resolve } from 'node:path';
import { z } from 'zod';
import { expandHome } from '../../../shared/src/node/paths.js';
import { isLocalRepo, plainAddress } from '../../../shared/src/repository.js';
import { strictObject } from '../../../shared/src/validation.js';

const ruleSchema = z.preprocess(
  (value: string | { match: string }) => (typeof value === 'string' ? { match: value } : value),
  strictObject({ match: z.string().trim().min(1).max(2_048) }),
);
export type RepositoryRule = z.output<typeof ruleSchema>;

export const repositoriesSchema = z.preprocess(
  (value: string | z.input<typeof ruleSchema>[]) => (typeof value === 'string' ? [value] : value),
  z.array(ruleSchema).max(256),
);

const MOST_STARS = 4;
const escaped = (text: string): string => text.replace(/[\\^$.|?+()[\]{}]/g, '\\$&');

export const isLocalRule = ({ match }: RepositoryRule): boolean => /^(?:[/~.]|file:)/.test(match);

/** What is wrong with it, if anything. */
export function ruleFault(rule: RepositoryRule): string | undefined {
  if ((rule.match.match(/\*+/g) ?? []).length > MOST_STARS) return `is past the limit of ${MOST_STARS} wildcards`;
  if (isLocalRule(rule) || !isLocalRepo(rule.match.replaceAll('*', 'x'))) return undefined;
  return 'must be a whole address, such as "https://example.com/team/*", "git@example.com:team/*" or "/srv/git/*"';
}

export function anchorRule(rule: RepositoryRule, folder: string): RepositoryRule {
  return isLocalRule(rule) ? { match: resolve(folder, expandHome(rule.match.replace(/^file:\/\//, ''))) } : rule;
}

/** `*` stays within one part of an address, so that it cannot pass over into a path and let another host in. */
export function matchesRule({ match }: RepositoryRule, address: string): boolean {
  const parts = plainAddress(match).split(/\*{2,}/);
  const source = parts.map((part) => escaped(part).replaceAll('*', '[^/:@]*')).join('.*');
  return new RegExp(`^${source}$`).test(plainAddress(address));
}
