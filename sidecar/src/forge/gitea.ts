import { z } from 'zod';
import type { ForgeApi } from './api.js';
import {
  type ForgeKind,
  type PullContent,
  type PullRequest,
  type Pulls,
  pullSchema,
  signedTitle,
  toPullRequest,
} from './forge.js';

/** Gitea's default for the most on a page. */
const PAGE_SIZE = 50;
const MOST_PAGES = { open: 40, closed: 2 };
const ALREADY_EXISTS = 409;

/** `label` keeps the branch's name after the branch is deleted, and `ref` does not. */
const listedSchema = pullSchema.extend({
  head: pullSchema.shape.head.extend({ label: z.string(), repo_id: z.number() }),
  base: pullSchema.shape.base.extend({ repo_id: z.number() }),
});
/** Gitea lists a pull request that it cannot load as null. */
const pageSchema = z.array(listedSchema.nullable());

class GiteaPulls implements Pulls {
  private readonly path: string;

  constructor(
    private readonly api: ForgeApi,
    name: string,
  ) {
    this.path = `repos/${name}/pulls`;
  }

  async find(branch: string): Promise<PullRequest[]> {
    const open = await this.search(branch, 'open');
    return open.length > 0 ? open : this.search(branch, 'closed');
  }

  async create(head: string, base: string, { title, body, isDraft }: PullContent): Promise<PullRequest | undefined> {
    const answer = await this.api.send('POST', this.path, { head, base, title: signedTitle(title, isDraft), body });
    if (answer.status === ALREADY_EXISTS) return undefined;
    return toPullRequest(this.api.read(answer, pullSchema, 'open a pull request'));
  }

  async update(pull: PullRequest, { title, body, isDraft }: PullContent): Promise<void> {
    const isRetitled = title !== pull.title || isDraft !== pull.isDraft;
    const changes = { body, ...(isRetitled && { title: signedTitle(title, isDraft) }) };
    const answer = await this.api.send('PATCH', `${this.path}/${pull.number}`, changes);
    this.api.read(answer, pullSchema, 'update the pull request');
  }

  /** Its list cannot be filtered by branch, and its look-up by branch gives one pull request, which may be an old one. */
  private async search(branch: string, state: keyof typeof MOST_PAGES): Promise<PullRequest[]> {
    for (let page = 1; page <= MOST_PAGES[state]; page++) {
      const query = `state=${state}&sort=recentupdate&limit=${PAGE_SIZE}&page=${page}`;
      const answer = await this.api.send('GET', `${this.path}?${query}`);
      const found = this.api.read(answer, pageSchema, 'list the pull requests').flatMap((pull) => {
        const isOurs = pull?.head.label === branch && pull.head.repo_id === pull.base.repo_id;
        return isOurs ? toPullRequest(pull) : [];
      });
      if (found.length > 0 || !String(answer.headers.link).includes('rel="next"')) return found;
    }
    return [];
  }
}

export const gitea: ForgeKind = {
  headers: { accept: 'application/json' },
  pulls: (api, name) => new GiteaPulls(api, name),
  probePath: 'repos/search?limit=1',
};
