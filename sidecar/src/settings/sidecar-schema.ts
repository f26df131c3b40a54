import { availableParallelism } from 'node:os';
import { z } from 'zod';
import { parseDuration } from '../../../shared/src/duration.js';
import { LOG_LEVELS } from '../../../shared/src/node/logger.js';
import { DEFAULT_PORT } from '../../../shared/src/node/paths.js';
import { secretSchema } from '../../../shared/src/node/settings.js';
import { sizeBytes } from '../../../shared/src/size.js';
import { DEFAULT_RUNNER, LANDING_RUNNER, SHELL_RUNNER } from '../../../shared/src/statuses.js';
import { commandSchema, nameSchema, tagSchema } from '../../../shared/src/task-spec.js';
import { durationMs, durationText, strictObject, suggestion } from '../../../shared/src/validation.js';
import { needsUrl } from './forge-settings.js';
import { branchGlobsSchema, isLocalRule, repositoriesSchema, ruleFault } from './repository-rules.js';
import { runnerSchema, serviceSchema, slotsSchema } from './runner-settings.js';
import { sandboxSchema } from './sandbox-settings.js';

/** Becomes an http(s) address that ends in a slash, under which `ws` and `api/…` lie. */
const hubAddress = z
  .url({ protocol: /^(http|ws)s?$/, error: 'must be an address such as "https://hub.example.com"' })
  .transform((text) => new URL(text.replace(/^ws/i, 'http')))
  .refine((url) => !url.username && !url.password, 'must not hold a user or a password; set "token"')
  .transform((url) => `${url.origin}${url.pathname.replace(/(\/ws)?\/*$/, '')}/`);

/** Text is a list with commas, as in a flag or a variable. */
const asList = (value: string | readonly string[]): readonly string[] =>
  typeof value === 'string' ? value.trim().split(/\s*,\s*/) : value;

const fields = strictObject({
  hub: z.preprocess(asList, z.array(hubAddress).min(1).max(64)).prefault(`http://127.0.0.1:${DEFAULT_PORT}`),
  token: secretSchema.optional(),
  token_file: z.string().min(1).optional(),
  tls_ca: z.string().min(1).optional(),
  name: nameSchema.optional(),
  slots: slotsSchema.default(availableParallelism()),
  tags: z.preprocess(asList, z.array(tagSchema).max(250)).default([]),
  allow_commands: z.boolean().default(false),
  find_runners: z.boolean().default(false),
  wake_command: commandSchema.optional(),
  runners: z.record(nameSchema, runnerSchema).default({}),
  services: z.record(nameSchema, serviceSchema).default({}),
  sandbox: sandboxSchema.optional(),
  repositories: repositoriesSchema.optional(),
  land: branchGlobsSchema.default([]),
  data_dir: z.string().min(1).optional(),
  setup_cache_size: sizeBytes.prefault('10G'),
  kill_grace: durationText.transform(parseDuration).prefault('3s'),
  checkpoint_interval: durationMs.prefault('1m'),
  drain_timeout: durationMs.nullish(),
  log_level: z.enum(LOG_LEVELS).default('info'),
});
export type Fields = z.output<typeof fields>;

const MAX_RUNNERS = 250;

export function takesLandings({ land, repositories = [] }: Pick<Fields, 'land' | 'repositories'>): boolean {
  return land.length > 0 || repositories.some((rule) => rule.land?.length || rule.forge);
}

function checkRunners(settings: Fields, context: z.RefinementCtx): void {
  const { runners, services, wake_command, allow_commands } = settings;
  const refuse = (message: string, ...path: string[]): void =>
    context.addIssue({ code: 'custom', message, path: ['runners', ...path] });
  if (Object.keys(runners).length > MAX_RUNNERS) refuse(`is past the limit of ${MAX_RUNNERS} runners`);
  for (const [name, { command, preset, run, args, sandbox, services: needed }] of Object.entries(runners)) {
    const hasWakeCommand = name === DEFAULT_RUNNER && wake_command !== undefined;
    const isDefined = command !== undefined || preset !== undefined || run !== undefined;
    const isBuiltIn = name === SHELL_RUNNER || name === LANDING_RUNNER;
    if (isBuiltIn) {
      if (isDefined) refuse('is built in, and takes no "command" or "preset"; choose another name', name);
      if (name === SHELL_RUNNER && !allow_commands) refuse('needs "allow_commands: true"', name);
      if (name === LANDING_RUNNER && !takesLandings(settings))
        refuse('needs "land" or a "forge" in "repositories"', name);
    } else if (hasWakeCommand && isDefined) refuse('says what to run, and so does "wake_command"; keep one', name);
    else if (!hasWakeCommand && !isDefined) refuse('needs a "command" or a "preset"', name);
    if (run && (command !== undefined || preset)) refuse('has a function, so it takes no "command" or "preset"', name);
    if (preset === 'acp' && command === undefined)
      refuse('has the preset "acp", so it needs the "command" that starts its agent', name);
    if (run && (sandbox ?? settings.sandbox))
      refuse('is a function, which runs in the sidecar and can have no sandbox; give it "sandbox: false"', name);
    if (args.length > 0 && (run || isBuiltIn)) refuse('has no command of its own to add them to', name, 'args');
    for (const service of needed.filter((each) => !Object.hasOwn(services, each))) {
      refuse(`there is no service "${service}"${suggestion(service, Object.keys(services))}`, name, 'services');
    }
  }
}

/** Muster adds nothing to shell text, where an argument at the end might be taken for the next command. */
const USES_ARGUMENT = /\$\{?[1@*]/;

function checkPrompts({ runners, wake_command }: Fields, context: z.RefinementCtx): void {
  for (const [name, { prompt_as, preset, command: own }] of Object.entries(runners)) {
    if (prompt_as === 'stdin') continue;
    const refuse = (message: string): void =>
      context.addIssue({ code: 'custom', message, path: ['runners', name, 'prompt_as'] });
    const command = own ?? (name === DEFAULT_RUNNER ? wake_command : undefined);
    if (preset || command === undefined) refuse('is only for a runner with a "command" and no "preset"');
    else if (typeof command === 'string' && !USES_ARGUMENT.test(command))
      refuse(`gives shell text the ${prompt_as} as "$1", which this command does not use; add that, or make it a list`);
  }
}

function checkRepositories({ repositories = [], allow_commands }: Fields, context: z.RefinementCtx): void {
  for (const [index, rule] of repositories.entries()) {
    const lacksCommands = isLocalRule(rule) && !allow_commands;
    const message = lacksCommands ? 'is a local address, which needs "allow_commands: true"' : ruleFault(rule);
    if (message) context.addIssue({ code: 'custom', message, path: ['repositories', index, 'match'] });
    else if (rule.forge && rule.forge.url === undefined && needsUrl(rule.match)) {
      const why = 'is needed, since "match" does not name one server that the token could be sent to';
      context.addIssue({ code: 'custom', message: why, path: ['repositories', index, 'forge', 'url'] });
    }
  }
}

const ONCE_WELL_FORMED = { when: ({ issues }: z.core.ParsePayload) => issues.length === 0 };

export const sidecarSchema = fields
  .superRefine(checkRunners, ONCE_WELL_FORMED)
  .superRefine(checkPrompts, ONCE_WELL_FORMED)
  .superRefine(checkRepositories, ONCE_WELL_FORMED);

/** Settings as written in a file; a runner may also be a function. */
export type SidecarOptions = z.input<typeof fields>;
