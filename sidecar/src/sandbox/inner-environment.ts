import { isAbsolute } from 'node:path';
import { HOME, USER } from './layout.js';

/** Git's and ssh's variables serve the sidecar's own fetch and push, and may hold credentials. */
const FOR_GIT_OUTSIDE = /^(?:SSH_|GCM_|GIT_(?!AUTHOR_|COMMITTER_|SSL_CAINFO$|LFS_SKIP_SMUDGE$))/;
/** The sandbox has its own of these. The address of the sidecar's proxy may hold a password. */
const REPLACED = /^(?:(?:https?|all|no)_proxy|TMPDIR|TMP|TEMP|XDG_\w+|DOCKER_\w+|CONTAINER_HOST)$/i;
/** Tools write to these, so they must fall back to the new home even where the machine's is visible. */
const WRITTEN_TO =
  /^(?:CARGO_HOME|CARGO_TARGET_DIR|GOPATH|GOBIN|GO(?:MOD)?CACHE|GEM_HOME|NPM_CONFIG_(?:PREFIX|CACHE))$/;

/**
 * A runner's environment, as it is inside. `own` is the runner's `env` setting, whose paths are taken to be meant for
 * the sandbox. Any other variable is left out if it names a path that is not there.
 */
export function innerEnvironment(
  outer: Record<string, string>,
  own: Record<string, string>,
  isShown: (path: string) => boolean,
): Record<string, string> {
  const leadsNowhere = (name: string, value: string): boolean =>
    /(?:HOME|DIR|PATH|ROOT|PREFIX|CACHE|FOLDER|FILE|ENV|EXE|SHELL)$/.test(name) &&
    isAbsolute(value) &&
    !value.split(':').some(isShown);
  const isKept = ([name, value]: [string, string]): boolean => {
    if (FOR_GIT_OUTSIDE.test(name) || REPLACED.test(name)) return false;
    return Object.hasOwn(own, name) || !(WRITTEN_TO.test(name) || leadsNowhere(name, value));
  };
  return { ...Object.fromEntries(Object.entries(outer).filter(isKept)), HOME, USER: USER.name, LOGNAME: USER.name };
}
