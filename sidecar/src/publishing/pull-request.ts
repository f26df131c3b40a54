// One pull request for each branch. All that Muster remembers of it is in its description, so any sidecar can go on.
import { createHash } from 'node:crypto';
import { withoutLogin } from '../../../shared/src/repository.js';
import { AttemptFailure } from '../attempt/attempt-failure.js';
import { locateOnForge } from '../forge/address.js';
import { type ForgeAccess, type ForgeRepository, withForge } from '../forge/connection.js';
import { DRAFT_SIGN, type PullContent, type PullRequest } from '../forge/forge.js';
import type { Masker } from '../output/masker.js';
import type { ForgeSettings } from '../settings/forge-settings.js';
import type { Policies } from '../workspace/policy.js';
import { workSubject } from './commit-message.js';
import { describeOutcome, type Outcome } from './description.js';

const END = '<!-- muster:end -->';
const SECTION = /<!-- muster:begin thread=(\S+) title=(\w+) draft=(true|false)\b.*?<!-- muster:end -->/s;
/** A forge writes the branch's name into the message of its merge commit. */
const ACTS_ON_FORGE = /@|[#!]\d/;

export interface Proposal extends Outcome {
  repo: string;
  branch: string;
  /** Where the branch is now. */
  commit: string;
  /** The branch that a new pull request is for. By default the repository's default branch. */
  base?: string;
  /** A person has asked for it just now, so one that was closed earlier does not stand in its way. */
  isAskedFor: boolean;
}

/** Throws `invalid_task` unless this sidecar can open a pull request from `branch`. */
export function requireForge(policies: Policies, repo: string, branch: string, sidecar: string): ForgeSettings {
  const settings = policies.forgeOf(repo);
  if (!settings) {
    throw new AttemptFailure(
      'invalid_task',
      `${sidecar} cannot open a pull request for ${withoutLogin(repo)}. Give its entry in "repositories" there a "forge".`,
    );
  }
  if (ACTS_ON_FORGE.test(branch)) {
    throw new AttemptFailure(
      'invalid_task',
      `A forge would read the branch ${JSON.stringify(branch)} as a mention or an issue when it is merged. Name one without "@", and without "#" or "!" before a digit.`,
    );
  }
  locateOnForge(settings, repo);
  return settings;
}

const fingerprint = (title: string): string => createHash('sha256').update(title).digest('hex').slice(0, 12);

function contentOf(proposal: Proposal, masker: Masker): PullContent {
  const { story, isPartial: isDraft } = proposal;
  const subject = workSubject(story, masker);
  const title = DRAFT_SIGN.test(subject) ? `“${subject}”` : subject;
  const noted = `thread=${story.thread_id} title=${fingerprint(title)} draft=${isDraft}`;
  const begin = `<!-- muster:begin ${noted} (Muster rewrites this part, so write above or below it.) -->`;
  return { title, isDraft, body: [begin, describeOutcome(proposal, masker), END].join('\n\n') };
}

/** A title or a state that differs from the one that Muster last gave is a person's choice. So is text around its part. */
function revised(pull: PullRequest, wanted: PullContent): PullContent {
  const [section, , givenTitle, givenDraft = 'false'] = SECTION.exec(pull.body) ?? [];
  return {
    title: givenTitle === fingerprint(pull.title) ? wanted.title : pull.title,
    body: section ? pull.body.replace(section, () => wanted.body) : `${pull.body}\n\n${wanted.body}`.trimStart(),
    isDraft: givenDraft === `${wanted.isDraft}` ? pull.isDraft : wanted.isDraft,
  };
}

async function openOrUpdate(
  { pulls, defaultBranch }: ForgeRepository,
  proposal: Proposal,
  wanted: PullContent,
): Promise<{ url: string; did: string }> {
  const { branch, commit, story, isAskedFor } = proposal;
  const base = proposal.base === undefined || proposal.base === branch ? defaultBranch : proposal.base;
  const update = async (found: readonly PullRequest[]): Promise<{ url: string; did: string } | undefined> => {
    const open = found.filter(({ state }) => state === 'open');
    const pull = open.find((each) => each.base === base) ?? open[0];
    if (!pull) return undefined;
    const { title, body, isDraft } = revised(pull, wanted);
    if (title !== pull.title || body !== pull.body || isDraft !== pull.isDraft) {
      await pulls.update(pull, { title, body, isDraft });
    }
    return { url: pull.url, did: 'Updated the pull request' };
  };
  const found = await pulls.find(branch);
  const updated = await update(found);
  if (updated) return updated;
  const [latest] = found.toSorted((first, second) => second.number - first.number);
  if (latest?.state === 'merged' && latest.head === commit) {
    return { url: latest.url, did: 'All of the work was merged with the pull request' };
  }
  if (latest?.state === 'closed' && !isAskedFor && SECTION.exec(latest.body)?.[1] === story.thread_id) {
    throw new AttemptFailure('forge_refused', `Someone has closed ${latest.url}, so Muster opened no other.`);
  }
  const created = await pulls.create(branch, base, wanted);
  if (created) return { url: created.url, did: `Opened the ${wanted.isDraft ? 'draft ' : ''}pull request` };
  // Another attempt, or a person, was quicker.
  const theirs = await update(await pulls.find(branch));
  if (theirs) return theirs;
  throw new AttemptFailure('forge_unavailable', `The forge has a pull request from ${branch}, but does not list it.`);
}

/** Resolves to its address, and a sentence on what was done. A repeat opens no second one. */
export async function syncPullRequest(
  access: ForgeAccess,
  proposal: Proposal,
  masker: Masker,
): Promise<{ url: string; sentence: string }> {
  const wanted = contentOf(proposal, masker);
  const { url, did } = await withForge(access, proposal.repo, (found) => openOrUpdate(found, proposal, wanted));
  return { url, sentence: `${did} ${url}` };
}
