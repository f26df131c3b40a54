// The sidecar's `repositories`: which addresses it will fetch, and what it may do with each.
import { resolve } from 'node:path';
import { z } from 'zod';
import { isBranchName } from '../../../shared/src/git-names.js';
import { expandHome } from '../../../shared/src/node/paths.js';
import { isLocalRepo, plainAddress } from '../../../shared/src/repository.js';
import { strictObject } from '../../../shared/src/validation.js';
import { anchorForge, forgeSchema } from './forge-settings.js';

const MOST_STARS = 4;
const starsIn = (glob: string): number => (glob.match(/\*+/g) ?? []).length;

const branchGlob = z
  .string()
  .trim()
  .max(200)
  .refine(
    (glob) => isBranchName(glob.replaceAll('*', 'x')),
    'must be a branch such as "main", or a glob such as "muster/*"',
  )
  .refine((glob) => starsIn(glob) <= MOST_STARS, `is past the limit of ${MOST_STARS} wildcards`);

/** Text is one entry, or several with commas. */
export const branchGlobsSchema = z.preprocess(
  (value: string | string[]) => (typeof value === 'string' ? value.split(',') : value),
  z.array(branchGlob).max(64),
);

const ruleFields = strictObject({
  match: z.string().trim().min(1).max(2_048),
  push: branchGlobsSchema.optional(),
  land: branchGlobsSchema.optional(),
  forge: forgeSchema.optional(),
});
const ruleSchema = z.preprocess(
  (value: string | z.input<typeof ruleFields>) => (typeof value === 'string' ? { match: value } : value),
  ruleFields,
);
export type RepositoryRule = z.output<typeof ruleSchema>;

export const repositoriesSchema = z.preprocess(
  (value: string | z.input<typeof ruleSchema>[]) => (typeof value === 'string' ? [value] : value),
  z.array(ruleSchema).max(256),
);

const escaped = (text: string): string => text.replace(/[\\^$.|?+()[\]{}]/g, '\\$&');

export const isLocalRule = ({ match }: RepositoryRule): boolean => /^(?:[/~.]|file:)/.test(match);

/** What is wrong with it, if anything. */
export function ruleFault(rule: RepositoryRule): string | undefined {
  if (starsIn(rule.match) > MOST_STARS) return `is past the limit of ${MOST_STARS} wildcards`;
  if (isLocalRule(rule) || !isLocalRepo(rule.match.replaceAll('*', 'x'))) return undefined;
  return 'must be a whole address, such as "https://example.com/team/*", "git@example.com:team/*" or "/srv/git/*"';
}

export function anchorRule(rule: RepositoryRule, folder: string): RepositoryRule {
  const match = isLocalRule(rule) ? resolve(folder, expandHome(rule.match.replace(/^file:\/\//, ''))) : rule.match;
  return { ...rule, match, ...(rule.forge && { forge: anchorForge(rule.forge, folder) }) };
}

/** `*` stays within one part of an address, so that it cannot pass over into a path and let another host in. */
export function matchesRule({ match }: RepositoryRule, address: string): boolean {
  const parts = plainAddress(match).split(/\*{2,}/);
  const source = parts.map((part) => escaped(part).replaceAll('*', '[^/:@]*')).join('.*');
  return new RegExp(`^${source}$`).test(plainAddress(address));
}

/** As in git's refspecs, `*` also covers `/`. */
export function matchesBranch(glob: string, branch: string): boolean {
  return new RegExp(`^${glob.split(/\*+/).map(escaped).join('.*')}$`).test(branch);
}
