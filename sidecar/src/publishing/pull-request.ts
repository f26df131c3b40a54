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
import type { Destination } from './named-branch.js';

const END = '<!-- muster:end -->';
const SECTION =
  /<!-- muster:begin thread=(\S+) title=(\w+) draft=(true|false)(?: opener=(\S+))?.*?<!-- muster:end -->/s;
/** As the opener of a pull request that Muster did not open. */
const A_PERSON = 'person';
/** A forge writes the branch's name into the message of its merge commit. */
const ACTS_ON_FORGE = /@|[#!]\d/;

export interface Proposal extends Outcome {
  repo: string;
  branch: string;
  /** Where the branch is now. */
  commit: string;
  /** The branch that a new pull request is for. By default that of the thread's last one, or the default branch. */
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

/** `body` is Muster's part, without its markers. */
function contentOf(proposal: Proposal, masker: Masker): PullContent {
  const subject = workSubject(proposal.story, masker);
  const title = DRAFT_SIGN.test(subject) ? `“${subject}”` : subject;
  return { title, isDraft: proposal.isPartial, body: describeOutcome(proposal, masker) };
}

/** `given` is the title's fingerprint and the state that the opener last gave. */
function sectionOf(body: string, thread: string, given: [string, string], opener: string): string {
  const noted = `thread=${thread} title=${given[0]} draft=${given[1]} opener=${opener}`;
  return [`<!-- muster:begin ${noted} (Muster rewrites this part, so write above or below it.) -->`, body, END].join(
    '\n\n',
  );
}

const givenBy = ({ title, isDraft }: PullContent): [string, string] => [fingerprint(title), `${isDraft}`];

/**
 * A title or a state that differs from the one that Muster last gave is a person's choice. So is text around its part.
 * Only the thread that opened it may retitle it or mark it ready.
 */
function revised(pull: PullRequest, wanted: PullContent, thread: string): PullContent {
  const [section, , title = 'none', draft = 'false', opener = A_PERSON] = SECTION.exec(pull.body) ?? [];
  const isOwn = opener === thread;
  const part = sectionOf(wanted.body, thread, isOwn ? givenBy(wanted) : [title, draft], opener);
  const setsState = isOwn ? draft !== `${wanted.isDraft}` : opener !== A_PERSON && wanted.isDraft;
  return {
    title: isOwn && title === fingerprint(pull.title) ? wanted.title : pull.title,
    body: section ? pull.body.replace(section, () => part) : `${pull.body}\n\n${part}`.trimStart(),
    isDraft: setsState ? wanted.isDraft : pull.isDraft,
  };
}

type Aim = Pick<Proposal, 'repo' | 'branch' | 'base' | 'story'>;

const newestFirst = (pulls: readonly PullRequest[]): PullRequest[] =>
  pulls.toSorted((first, second) => second.number - first.number);

/** The open pull request of those `found`, if there is one, and the branch that a new one would be for. */
function aimAt(found: readonly PullRequest[], aim: Aim, defaultBranch: string): { open?: PullRequest; base: string } {
  const earlier = newestFirst(found).find(({ body }) => SECTION.exec(body)?.[1] === aim.story.thread_id);
  const base = aim.base === undefined || aim.base === aim.branch ? (earlier?.base ?? defaultBranch) : aim.base;
  const open = found.filter(({ state }) => state === 'open');
  return { open: open.find((each) => each.base === base) ?? open[0], base };
}

/** `opens` says whether the branch is to get a pull request if it has none. The forge is asked once at most. */
export function destinationOf(access: ForgeAccess, aim: Aim, opens: boolean): Destination {
  let asked: Promise<{ found: PullRequest[]; defaultBranch: string }> | undefined;
  const ask = () => {
    asked ??= withForge(access, aim.repo, async ({ pulls, defaultBranch }) => ({
      found: await pulls.find(aim.branch),
      defaultBranch,
    }));
    return asked;
  };
  return {
    merged: async () => (await ask()).found.filter(({ state }) => state === 'merged'),
    async target(exists) {
      const named = aim.base === undefined || aim.base === aim.branch ? 'HEAD' : `refs/heads/${aim.base}`;
      if (!exists && !asked) return opens ? named : undefined;
      // While the forge is down, only what the default branch has is known to be harmless.
      const answer = await ask().catch(() => undefined);
      if (!answer) return 'HEAD';
      const { open, base } = aimAt(answer.found, aim, answer.defaultBranch);
      return open || opens ? `refs/heads/${open?.base ?? base}` : undefined;
    },
  };
}

async function openOrUpdate(
  { pulls, defaultBranch }: ForgeRepository,
  proposal: Proposal,
  wanted: PullContent,
): Promise<{ url: string; did: string }> {
  const { branch, commit, story, isAskedFor } = proposal;
  const update = async (found: readonly PullRequest[]): Promise<{ url: string; did: string } | undefined> => {
    const pull = aimAt(found, proposal, defaultBranch).open;
    if (!pull) return undefined;
    const { title, body, isDraft } = revised(pull, wanted, story.thread_id);
    if (title !== pull.title || body !== pull.body || isDraft !== pull.isDraft) {
      await pulls.update(pull, { title, body, isDraft });
    }
    return { url: pull.url, did: 'Updated the pull request' };
  };
  const found = await pulls.find(branch);
  const updated = await update(found);
  if (updated) return updated;
  const [latest] = newestFirst(found);
  if (latest?.state === 'merged' && latest.head === commit) {
    return { url: latest.url, did: 'All of the work was merged with the pull request' };
  }
  if (latest?.state === 'closed' && !isAskedFor && SECTION.exec(latest.body)?.[1] === story.thread_id) {
    throw new AttemptFailure('forge_refused', `Someone has closed ${latest.url}, so Muster opened no other.`);
  }
  const body = sectionOf(wanted.body, story.thread_id, givenBy(wanted), story.thread_id);
  const created = await pulls.create(branch, aimAt(found, proposal, defaultBranch).base, { ...wanted, body });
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
