import { existsSync } from 'node:fs';
import { type GitPath, onDisk } from './git.js';

/** What tools and agent CLIs leave beside the work. An agent that means one of these adds it with `git add`. */
const BY_PRODUCTS = [
  /(?:^|\/)(?:__pycache__|\.pytest_cache|\.mypy_cache|\.ruff_cache)\//,
  /(?:^|\/)(?:\.DS_Store|\.eslintcache|\.[^/]+\.sw[op])$/,
  /^\.claude\/(?:settings\.local\.json|scheduled_tasks\.lock)$/,
  /^\.aider\.(?:chat\.history\.md$|input\.history$|tags\.cache\.)/,
];
/** What `patch` and merge tools leave beside the file that they worked on. */
const LEFT_BY_A_PATCH = /\.(?:orig|rej)$/;

/** For a path that git does not track. */
export function isByProduct(folder: string, path: GitPath): boolean {
  if (BY_PRODUCTS.some((pattern) => pattern.test(path))) return true;
  return LEFT_BY_A_PATCH.test(path) && existsSync(onDisk(folder, path.replace(LEFT_BY_A_PATCH, '')));
}
