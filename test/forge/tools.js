// Where the tests of forges keep Gitea and GitHub's published schema, outside the git tree.
import { homedir } from 'node:os';
import { join } from 'node:path';

export const GITEA_VERSION = '1.25';
export const SCHEMA_VERSION = '24.0.0';

const userCache = process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache');
/** Gitea refuses to run as root, and another user cannot enter root's home. */
export const CACHE = join(process.getuid?.() === 0 ? '/var/cache' : userCache, 'muster-forge-tests');
export const GITEA_PREFIX = join(CACHE, `gitea-${GITEA_VERSION}`);
export const GITHUB_SCHEMA = join(CACHE, `github-${SCHEMA_VERSION}.json`);
