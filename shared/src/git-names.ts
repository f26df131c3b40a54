import { z } from 'zod';

export const objectIdSchema = z.string().regex(/^[0-9a-f]{40}(?:[0-9a-f]{24})?$/, 'must be the whole id of a commit');

/** What `git check-ref-format` refuses. */
const MALFORMED = /[\p{Cc} ~^:?*[\\]|\.\.|@\{|\/\/|(?:^|\/)\.|\.lock(?:\/|$)|^\/|[/.]$/u;
/** Git allows these, and then takes them for an option or for another ref. */
const MISLEADING = /^(?:[-+]|(?:refs|heads|tags|remotes)\/|(?:@|HEAD)$)|[\p{Cf}\p{Z}\p{Cs}]/iu;

export const isBranchName = (name: string): boolean => name !== '' && !MALFORMED.test(name) && !MISLEADING.test(name);

export const branchSchema = z
  .string()
  .max(200)
  .refine(isBranchName, 'must be the plain name of a branch, such as "main" or "muster/dates"');

/** What may stand before a branch's name in `workspace.ref`. */
export const SPELLED_OUT = /^(?:refs\/heads\/|(?:refs\/)?(?:remotes\/)?origin\/)/;
