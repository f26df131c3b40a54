// What Muster needs of a forge, and the part of it that GitHub and Gitea share.
import { z } from 'zod';
import type { ForgeApi } from './api.js';

export interface PullContent {
  /** Without any sign that it is a draft. */
  title: string;
  body: string;
  isDraft: boolean;
}

export interface PullRequest extends PullContent {
  number: number;
  url: string;
  state: 'open' | 'closed' | 'merged';
  /** The last commit that it had of its branch. */
  head: string;
  /** The branch that it is to be merged into. */
  base: string;
}

/** The pull requests of one repository. */
export interface Pulls<Pull extends PullRequest = PullRequest> {
  /** Those from `branch`: the open ones, or else the latest that were closed. */
  find(branch: string): Promise<Pull[]>;
  /** Nothing if there is one already. */
  create(branch: string, base: string, content: PullContent): Promise<Pull | undefined>;
  update(pull: Pull, content: PullContent): Promise<void>;
}

export interface ForgeKind {
  headers: Record<string, string>;
  /** `name` is `owner/repository`. */
  pulls(api: ForgeApi, name: string): Pulls;
  /** A request that any token which can open a pull request may make. */
  probePath: string;
}

export const pullSchema = z.object({
  number: z.int(),
  html_url: z.url({ protocol: /^https?$/ }).max(2_048),
  state: z.string(),
  title: z.string(),
  body: z.string().nullish(),
  merged_at: z.string().nullish(),
  head: z.object({ sha: z.string() }),
  base: z.object({ ref: z.string() }),
});

/** Gitea knows a draft by these. Where GitHub has no drafts, they at least tell a reader. */
export const DRAFT_SIGN = /^(?:WIP:|\[WIP\])\s*/i;

export const signedTitle = (title: string, isDraft: boolean): string => (isDraft ? `WIP: ${title}` : title);

export function toPullRequest(pull: z.infer<typeof pullSchema>): PullRequest {
  const ending = pull.merged_at ? 'merged' : 'closed';
  return {
    number: pull.number,
    url: pull.html_url,
    state: pull.state === 'open' ? 'open' : ending,
    title: pull.title.replace(DRAFT_SIGN, ''),
    body: pull.body ?? '',
    isDraft: DRAFT_SIGN.test(pull.title),
    head: pull.head.sha,
    base: pull.base.ref,
  };
}
