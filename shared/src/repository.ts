const REMOTE_URL = /^(?:https?|ssh|git):\/\/[^-/]/i;
const SCP_ADDRESS = /^(?:\w[\w.-]*@)?\w[\w.-]*:(?!:|\/\/)/;

/** Anything that is not plainly a network address counts as local, `file://` and git's helper syntax included. */
export function isLocalRepo(repo: string): boolean {
  return !REMOTE_URL.test(repo) && !SCP_ADDRESS.test(repo);
}

const LOGIN = /(?<=^https?:\/\/)[^/]*@/i;
const OPTIONAL_ENDING = /(?:\/?\.git)?\/?$/;

/** By their addresses alone, so two ways to one repository, such as SSH and HTTPS, count as two. */
export function isSameRepo(first: string, second: string): boolean {
  const plain = (repo: string): string => repo.replace(LOGIN, '').replace(OPTIONAL_ENDING, '');
  return plain(first) === plain(second);
}
