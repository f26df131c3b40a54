const REMOTE_URL = /^(?:https?|ssh|git):\/\/[^-/]/i;
const SCP_ADDRESS = /^(?:\w[\w.-]*@)?\w[\w.-]*:(?!:|\/\/)/;

/** Anything that is not plainly a network address counts as local, `file://` and git's helper syntax included. */
export function isLocalRepo(repo: string): boolean {
  return !REMOTE_URL.test(repo) && !SCP_ADDRESS.test(repo);
}
