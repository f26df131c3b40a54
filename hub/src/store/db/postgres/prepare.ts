import type { Logger } from '../../../../../shared/src/node/logger.js';
import { messageOf, UserError } from '../../../../../shared/src/problem.js';
import type { Migration } from '../migrations.js';
import { abandon } from './connection.js';
import { migrate } from './migrate.js';
import { checkPooler } from './pooler.js';
import { checkPrivileges, withRemedy } from './privileges.js';
import { negotiateTls } from './tls.js';

async function checkAndMigrate(given: string, logger: Logger, migrations: readonly Migration[]): Promise<string> {
  const { client, url } = await negotiateTls(given, logger);
  try {
    await checkPooler(client, url);
    await migrate(client, migrations, logger).catch(async (error: unknown) => {
      throw await withRemedy(error, client);
    });
    await checkPrivileges(client, migrations);
    return url;
  } finally {
    abandon(client);
  }
}

/** Resolves to the address at which the database is ready for use. */
export function prepare(given: string, logger: Logger, migrations: readonly Migration[]): Promise<string> {
  return checkAndMigrate(given, logger, migrations).catch((error: unknown) => {
    throw error instanceof UserError ? error : new UserError(`cannot use database_url: ${messageOf(error)}`);
  });
}
