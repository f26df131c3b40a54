const REMOTE_URL = /^(?:https?|ssh|git):\/\/[^-/]/i;
const SCP_ADDRESS = /^(?:\w[\w.-]*@)?\w[\w.-]*:(?!:|\/\/)/;

/** Anything that is not plainly a network address counts as local, `file://` and git's helper syntax included. */
export function isLocalRepo(repo: string): boolean {
  return !REMOTE_URL.test(repo) && !SCP_ADDRESS.test(repo);
}

const URL_LOGIN = /(https?:\/\/)[^\s/]*@/gi;
const OPTIONAL_ENDING = /(?:\/?\.git)?\/?$/;

/** For an address, or any text that holds one. */
export function withoutLogin(text: string): string {
  return text.replace(URL_LOGIN, '$1');
}

export const plainAddress = (repo: string): string => withoutLogin(repo).replace(OPTIONAL_ENDING, '');

/** By their addresses alone, so two ways to one repository, such as SSH and HTTPS, count as two. */
export function isSameRepo(first: string, second: string): boolean {
  return plainAddress(first) === plainAddress(second);
}

/** The author of Muster's own commits, and of an agent's where it has no other. */
export const MUSTER_IDENTITY = { name: 'Muster', email: 'muster@localhost' };

/** The variables that tell git who has a role in a commit. */
export function gitIdentity(role: 'AUTHOR' | 'COMMITTER', { name, email } = MUSTER_IDENTITY): Record<string, string> {
  return { [`GIT_${role}_NAME`]: name, [`GIT_${role}_EMAIL`]: email };
}

export const AS_MUSTER = { ...gitIdentity('AUTHOR'), ...gitIdentity('COMMITTER') };
