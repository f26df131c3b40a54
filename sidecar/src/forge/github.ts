import { z } from 'zod';
import { complaintIn, type ForgeApi } from './api.js';
import {
  type ForgeKind,
  type PullContent,
  type PullRequest,
  type Pulls,
  pullSchema,
  signedTitle,
  toPullRequest,
} from './forge.js';

const PAGE_SIZE = 20;
/** GitHub gives all of its reasons the same status. */
const UNPROCESSABLE = 422;
const ALREADY_EXISTS = /pull request already exists/i;
const NO_DRAFTS = /draft pull requests are not supported/i;

interface GitHubPull extends PullRequest {
  nodeId: string;
  /** It is a draft by GitHub's own means, and not by its title. */
  isMarked: boolean;
  isSigned: boolean;
}

const gitHubPullSchema = pullSchema
  .extend({ node_id: z.string(), draft: z.boolean().default(false) })
  .transform((given): GitHubPull => {
    const { isDraft: isSigned, ...pull } = toPullRequest(given);
    return { ...pull, nodeId: given.node_id, isMarked: given.draft, isSigned, isDraft: given.draft || isSigned };
  });

class GitHubPulls implements Pulls<GitHubPull> {
  private readonly path: string;

  constructor(
    private readonly api: ForgeApi,
    private readonly name: string,
  ) {
    this.path = `repos/${name}/pulls`;
  }

  async find(branch: string): Promise<GitHubPull[]> {
    const [owner] = this.name.split('/');
    const query = new URLSearchParams({ head: `${owner}:${branch}`, state: 'all', per_page: `${PAGE_SIZE}` });
    const answer = await this.api.send('GET', `${this.path}?${query}`);
    const all = this.api.read(answer, z.array(gitHubPullSchema), 'list the pull requests');
    const open = all.filter(({ state }) => state === 'open');
    return open.length > 0 ? open : all;
  }

  async create(head: string, base: string, { title, body, isDraft }: PullContent): Promise<GitHubPull | undefined> {
    let answer = await this.api.send('POST', this.path, { head, base, title, body, draft: isDraft });
    const says = (reason: RegExp): boolean => answer.status === UNPROCESSABLE && reason.test(complaintIn(answer));
    if (says(NO_DRAFTS)) {
      answer = await this.api.send('POST', this.path, { head, base, title: signedTitle(title, true), body });
    }
    return says(ALREADY_EXISTS) ? undefined : this.api.read(answer, gitHubPullSchema, 'open a pull request');
  }

  /** The description goes last, since it notes the state that Muster has given the pull request. */
  async update(pull: GitHubPull, { title, body, isDraft }: PullContent): Promise<void> {
    let { isSigned } = pull;
    if (isDraft !== pull.isDraft) {
      const isMarked = isDraft === pull.isMarked ? isDraft : await this.mark(pull, isDraft);
      isSigned = isDraft && !isMarked;
    }
    const isRetitled = title !== pull.title || isSigned !== pull.isSigned;
    const changes = { body, ...(isRetitled && { title: signedTitle(title, isSigned) }) };
    const answer = await this.api.send('PATCH', `${this.path}/${pull.number}`, changes);
    this.api.read(answer, gitHubPullSchema, 'update the pull request');
  }

  /** Returns whether it is a draft now. Only GraphQL can change that. */
  private async mark({ nodeId }: GitHubPull, isDraft: boolean): Promise<boolean> {
    const mutation = isDraft ? 'convertPullRequestToDraft' : 'markPullRequestReadyForReview';
    const query = `mutation($id: ID!) { ${mutation}(input: {pullRequestId: $id}) { pullRequest { isDraft } } }`;
    // Enterprise Server has it beside `/api/v3`, and the others have it in the root.
    const answer = await this.api.send('POST', '../graphql', { query, variables: { id: nodeId } });
    const complaint = complaintIn(answer);
    if (NO_DRAFTS.test(complaint)) return false;
    const purpose = isDraft ? 'make the pull request a draft' : 'mark the pull request as ready';
    if (complaint !== '') throw this.api.failure(answer, purpose);
    this.api.read(answer, z.object({ data: z.object({ [mutation]: z.object({}) }) }), purpose);
    return isDraft;
  }
}

export const github: ForgeKind = {
  // With no version named, GitHub uses the oldest that it supports, which every Enterprise Server has too.
  headers: { accept: 'application/vnd.github+json' },
  pulls: (api, name) => new GitHubPulls(api, name),
  probePath: '',
};
