import { type Command, Option } from 'commander';
import type { CreatedToken, Role, Token } from '../../../shared/client/index.js';
import { durationProblem, formatRoughly } from '../../../shared/src/duration.js';
import { ROLES } from '../../../shared/src/roles.js';
import { shellQuote } from '../../../shared/src/shell.js';
import { addExamples } from '../help.js';
import { addHubFlags, type HubOptions, withHub } from '../hub-access/connect.js';
import { pickByNameOrId } from '../hub-access/ids.js';
import { printList } from '../output/list.js';
import { table } from '../output/table.js';
import { note, present, print, printJson } from '../output/terminal.js';
import { oneLine } from '../output/text.js';
import { ago, shortId } from '../views/values.js';

/** The token goes in a variable, since other users can read a command's arguments. */
function sidecarLine(hub: string, { token, agent }: CreatedToken): string {
  const words = [
    'muster',
    'sidecar',
    '--hub',
    hub,
    ...(agent ? ['--name', agent] : []),
    '--find-runners',
    '--allow-commands',
    '--sandbox',
  ];
  return oneLine(`MUSTER_TOKEN=${shellQuote(token)} ${words.map(shellQuote).join(' ')}`);
}

function defineCreate(command: Command): void {
  command
    .description('Create a token. It is shown this once.')
    .argument('<name>', 'who or what it is for')
    .addOption(new Option('--role <role>', 'what it may do').choices(ROLES))
    .option('--agent <name>', "bind a sidecar's token to this one name")
    .option('--expires-in <duration>', 'how long it lasts, such as 12h or 90d (default: as long as your own token)');
  addHubFlags(command);
  addExamples(
    command,
    'muster token create ci --role submit',
    'muster token create reviewer --role maintain --expires-in 30d',
    'muster token create mini-1 --agent mini-1',
  );
  command.action((name: string, options: HubOptions & { role?: Role; agent?: string; expiresIn?: string }) => {
    const { agent, expiresIn } = options;
    const problem = expiresIn === undefined ? undefined : durationProblem(expiresIn);
    if (problem) command.error(`--expires-in: ${problem}`);
    const role = options.role ?? (agent ? 'agent' : command.error(`give --role: one of ${ROLES.join(', ')}`));
    return withHub(options, async (client) => {
      const created = await client.createToken({ name, role, agent, expires_in: expiresIn });
      const line = role === 'agent' ? sidecarLine(client.hub, created) : undefined;
      if (options.json) return printJson({ ...created, sidecar_command: line });
      print(oneLine(created.token));
      if (created.expires_at) note(`it expires at ${created.expires_at}${expiresIn ? '' : ', as your own token does'}`);
      if (!line) return;
      note('start its sidecar with this line; --allow-commands lets submitters run any command there');
      note('--find-runners offers the agent CLIs that are on its PATH');
      if (options.tlsCa ?? process.env.MUSTER_TLS_CA)
        note("copy the hub's CA file there, and add --tls-ca with its path");
      note("to let tasks download packages, list the hosts: --sandbox '{network: [registry.example.com]}'");
      note('leave --sandbox off on macOS, in unprivileged Docker, and for tasks that need the machine itself');
      note('add --land main if it may put accepted work on that branch');
      process.stderr.write(`\n  ${line}\n\n`);
    });
  });
}

function expiryText({ expires_at, expired }: Token): string {
  if (!expires_at) return 'never';
  return expired ? `expired ${ago(expires_at)}` : `in ${formatRoughly(Date.parse(expires_at) - Date.now())}`;
}

function tokenTable(tokens: Token[]): string[] {
  return table(tokens, [
    { title: 'ID', text: ({ id }) => shortId(id) },
    { title: 'NAME', text: ({ name }) => name },
    { title: 'ROLE', text: ({ role }) => role },
    { title: 'SIDECAR', text: ({ agent }) => agent },
    { title: 'CREATED', text: ({ created_at }) => ago(created_at) },
    { title: 'EXPIRES', text: expiryText, style: ({ expired }) => (expired ? 'red' : undefined) },
  ]);
}

function defineList(command: Command): void {
  addHubFlags(command.description('List tokens, without their secrets.'));
  addExamples(command, 'muster token ls');
  command.action((options: HubOptions) =>
    withHub(options, (client) => printList(client.tokens(), options, tokenTable, 'no tokens have been created')),
  );
}

function defineRevoke(command: Command): void {
  command
    .description('Revoke a token, and close what it has open.')
    .argument('<token>', 'its name, or a unique part of its id');
  addHubFlags(command);
  addExamples(command, 'muster token revoke ci');
  command.action((given: string, options: HubOptions) =>
    withHub(options, async (client) => {
      const id = pickByNameOrId(await client.tokens().all(), 'token', given);
      await client.revokeToken(id);
      present(options, { revoked: id }, () => oneLine(`${id} revoked`));
    }),
  );
}

export function define(command: Command): void {
  addExamples(command, 'muster token create ci --role submit');
  defineCreate(command.command('create'));
  defineList(command.command('ls'));
  defineRevoke(command.command('revoke'));
}
