import type { Command } from 'commander';
import { expiryNotice } from '../../../shared/client/hub-error.js';
import { type Client, createClient, HubError } from '../../../shared/client/index.js';
import { messageOf, UserError } from '../../../shared/src/problem.js';
import { type HubFlags, locateHub } from './locate.js';

export interface HubOptions extends HubFlags {
  json?: boolean;
}

/** The flags of every command that talks to a hub. */
export function addHubFlags(command: Command, jsonHelp = 'print JSON'): void {
  command.optionsGroup('Options:').option('--json', jsonHelp);
  addLocatingFlags(command);
}

export function addLocatingFlags(command: Command): void {
  command
    .optionsGroup('Finding the hub:')
    .option('--hub <url>', 'its address; by default the hub on this machine [MUSTER_HUB]')
    .option('--token <token>', "by default the local hub's saved admin token [MUSTER_TOKEN]")
    .option('--token-file <path>', 'a file that holds the token [MUSTER_TOKEN_FILE]')
    .option('--tls-ca <path>', 'PEM certificates to trust [MUSTER_TLS_CA]');
}

/** Runs `work` with a client, and adds the next step to the errors that a newcomer meets. */
export async function withHub<T>(
  flags: HubFlags,
  work: (client: Client) => Promise<T>,
  signal?: AbortSignal,
): Promise<T> {
  const target = locateHub(flags, process.env);
  const client = createClient({ ...target, signal });
  try {
    return await work(client);
  } catch (error) {
    if (!(error instanceof HubError)) throw error;
    const expiry = expiryNotice(error);
    if (expiry)
      throw new UserError(`the hub at ${client.hub} says that ${expiry}; give a new one with --token or MUSTER_TOKEN`);
    if (error.code === 'unauthorized') {
      const fault = target.token?.trim() ? 'refused the token' : 'needs a token';
      throw new UserError(`the hub at ${client.hub} ${fault}; give one of its own with --token or MUSTER_TOKEN`);
    }
    const isProxyFault = (error.cause as NodeJS.ErrnoException | undefined)?.code === 'ERR_PROXY';
    if (error.code !== 'unreachable' || isProxyFault) throw error;
    const advice = /certificate/i.test(messageOf(error))
      ? 'for a private CA give --tls-ca'
      : 'start one with "muster dev", or name another with --hub or MUSTER_HUB';
    throw new UserError(`${error.message}; ${advice}`, { cause: error });
  }
}
