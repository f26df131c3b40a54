import { hash, randomBytes } from 'node:crypto';
import { existsSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ADMIN_TOKEN_FILE } from '../../../shared/src/node/paths.js';
import { secretSchema } from '../../../shared/src/node/settings.js';
import { readTextFile } from '../../../shared/src/node/text-file.js';
import { messageOf, UserError } from '../../../shared/src/problem.js';

/** The prefix lets secret scanners recognise one. */
export function newSecret(): string {
  return `mst_${randomBytes(32).toString('base64url')}`;
}

/** A secret is 256 random bits, so a slow hash would add nothing. */
export function hashSecret(secret: string): string {
  return hash('sha256', secret, 'hex');
}

/** The token in the data folder, which the first start makes. */
export function savedAdminToken(dataDir: string): string {
  const path = join(dataDir, ADMIN_TOKEN_FILE);
  if (existsSync(path)) {
    const saved = secretSchema.safeParse(readTextFile(path));
    if (saved.success) return saved.data;
    throw new UserError(`${path} does not hold a token; remove it, and the hub will make a new one`);
  }
  const token = newSecret();
  try {
    writeFileSync(`${path}.new`, `${token}\n`, { mode: 0o600, flush: true });
    renameSync(`${path}.new`, path);
  } catch (error) {
    throw new UserError(`cannot save the admin token in ${path}: ${messageOf(error)}`);
  }
  return token;
}
