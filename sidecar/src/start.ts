import { randomUUID } from 'node:crypto';
import { CAPABILITY_NAMES } from '../../shared/src/capabilities.js';
import { systemClock as clock, sleep } from '../../shared/src/clock.js';
import type { Logger } from '../../shared/src/node/logger.js';
import { VERSION } from '../../shared/src/node/version.js';
import { messageOf, UserError } from '../../shared/src/problem.js';
import { LANDING_RUNNER, SANDBOX_TAG } from '../../shared/src/statuses.js';
import type { Attempt, Pipeline } from './attempt/attempt.js';
import { SidecarProtocol } from './attempt/protocol.js';
import { DataFolder } from './data-folder.js';
import type { Host } from './execution/host.js';
import { forgeTokens } from './forge/withheld-tokens.js';
import { Housekeeping } from './housekeeping.js';
import { LandingPipeline } from './landing/landing-pipeline.js';
import { attemptKey } from './link/attempt-key.js';
import { Credentials } from './link/credentials.js';
import { webSocketDial } from './link/dial-websocket.js';
import { HttpHubApi } from './link/http-hub-api.js';
import { JournalFile } from './link/journal-file.js';
import { Secrets } from './output/secrets.js';
import { Supervisor } from './process/supervisor.js';
import { Availability } from './runners/availability.js';
import { configureRunner, environmentOf } from './runners/configure.js';
import { Service } from './services/service.js';
import { noneFoundText } from './settings/find-runners.js';
import { type SidecarSettings, sandboxBounds } from './settings/load.js';
import { CacheStore } from './setup-cache/store.js';
import { AttemptPipeline } from './steps/pipeline.js';
import type { Resources } from './steps/resources.js';
import { ResumedPipeline } from './steps/resumed-pipeline.js';
import { findUnfinished, type SavedAttempt } from './steps/saved-attempt.js';
import { Policies } from './workspace/policy.js';

export interface Sidecar {
  readonly name: string;
  /** Takes no more work, and resolves once the running attempts are delivered or `drain_timeout` has released them. */
  drain(): Promise<void>;
  /** Stops the running attempts now and hands them back to the hub. */
  stop(): Promise<void>;
  /** Resolves when it has stopped, with no process left. Rejects if the hub refused it. */
  readonly closed: Promise<void>;
}

export interface OpeningSidecar extends Sidecar {
  /** Resolves when it first reaches the hub. Rejects if it closes before that. */
  readonly connected: Promise<void>;
}

/** Quick probes make it into `hello`, and a slow one does not keep the other runners from working. */
const WAIT_FOR_PROBES_MS = 2_000;

function settleable<T>(): [Promise<T>, (value: T) => void] {
  let settle!: (value: T) => void;
  const promise = new Promise<T>((resolve) => {
    settle = resolve;
  });
  return [promise, settle];
}

/** Tasks rely on `sandbox:on`, so no setting can give it. */
function tagsOf({ tags, runners }: SidecarSettings, logger: Logger): string[] {
  const isSandboxed = runners.length > 0 && runners.every(({ sandbox }) => sandbox);
  const all = new Set([...tags, `os:${process.platform}`, `arch:${process.arch}`]);
  if (isSandboxed) all.add(SANDBOX_TAG);
  else if (all.delete(SANDBOX_TAG)) logger.warn(`the tag ${SANDBOX_TAG} is left out, since a runner has no sandbox`);
  return [...all];
}

function pipelineFor(attempt: Attempt, resources: Resources, unfinished: readonly SavedAttempt[]): Pipeline {
  if (attempt.assignment.runner === LANDING_RUNNER) return new LandingPipeline(attempt, resources);
  if (!attempt.isResumed) return new AttemptPipeline(attempt, resources);
  const saved = unfinished.find(({ assignment }) => attemptKey(assignment) === attempt.key) as SavedAttempt;
  return new ResumedPipeline(attempt, resources, saved);
}

async function assemble(folder: DataFolder, logger: Logger): Promise<OpeningSidecar> {
  const { settings } = folder;
  const { name, hub: addresses, data_dir: dataDir, kill_grace: killGraceMs } = settings;
  const secrets = new Secrets([process.env, ...[...settings.runners, ...settings.services].map(({ env }) => env)]);
  const credentials = new Credentials(settings, (each) => secrets.addToken(each));
  const tokens = [credentials.token(), ...forgeTokens(settings)];
  for (const token of tokens) secrets.addToken(token);
  const processes = new Supervisor(dataDir, killGraceMs, logger);
  await processes.stopLeftovers();
  const unfinished = await findUnfinished(dataDir, logger);
  const currentAddress = (): string => protocol.address;
  const hub = new HttpHubApi({ agent: name, addresses, currentAddress, credentials, clock, logger });
  const startFolder = process.cwd();
  const host: Host = {
    ...sandboxBounds(settings),
    name,
    dataDir,
    startFolder,
    killGraceMs,
    processes,
    secrets,
    clock,
    logger,
  };
  const setupCache = await CacheStore.open(host, settings.setup_cache_size);
  const housekeeping = new Housekeeping(host, setupCache);
  const runners = await Promise.all(
    settings.runners.map((each) => configureRunner(each, tokens, host, settings.services)),
  );
  const resources: Resources = {
    host,
    hub,
    setupCache,
    runners: new Map(runners.map((each) => [each.settings.name, each])),
    services: new Map(
      settings.services.map((each) => [each.name, new Service(each, environmentOf(each, tokens), host)]),
    ),
    allowCommands: settings.allow_commands,
    repositories: settings.repositories,
    policies: new Policies(settings),
    checkpointIntervalMs: settings.checkpoint_interval,
  };
  const availability = new Availability(runners, host, () => protocol.offer(availability.offers()));
  const storage = new JournalFile(dataDir, () => folder.requireUsable());
  const [linked, onConnected] = settleable<void>();
  const [ended, onClosed] = settleable<UserError | undefined>();
  const protocol: SidecarProtocol = new SidecarProtocol({
    identity: {
      name,
      instance_id: randomUUID(),
      slots: settings.slots,
      runners: [],
      tags: tagsOf(settings, logger),
      allow_commands: settings.allow_commands,
      capabilities: CAPABILITY_NAMES,
      version: VERSION,
    },
    createPipeline: (attempt) => pipelineFor(attempt, resources, unfinished),
    unfinished: unfinished.map(({ assignment }) => assignment),
    whyNoWork: () => housekeeping.whyNoWork(),
    dial: webSocketDial(credentials),
    random: Math.random,
    ...{ addresses, storage, killGraceMs, secrets, clock, logger, onConnected, onClosed },
  });
  if (settings.foundClis?.length === 0) {
    logger.warn(`${noneFoundText()}; install one and start again. "muster doctor --find-runners" says how`);
  } else if (runners.length === 0) {
    logger.warn('this sidecar has no runner; set wake_command, runners or allow_commands, or find_runners');
  }

  housekeeping.start();
  const probed = new AbortController();
  void availability.start().then(() => probed.abort());
  void sleep(clock, WAIT_FOR_PROBES_MS, probed.signal).then(() => {
    protocol.offer(availability.offers());
    protocol.start();
  });

  const closed = ended.then(async (refusal) => {
    availability.stop();
    housekeeping.stop();
    await processes.close();
    storage.close();
    await folder.release();
    if (refusal) throw refusal;
    logger.info('sidecar stopped');
  });
  const neverLinked = closed.then(() => Promise.reject(new UserError('the sidecar stopped before it reached the hub')));
  const connected = Promise.race([linked, neverLinked]);
  // A caller may await either promise alone.
  connected.catch(() => {});
  const leave = (begin: () => void) => (): Promise<void> => {
    begin();
    return closed.catch(() => {});
  };
  return {
    name,
    connected,
    closed,
    drain: leave(() => protocol.drain(settings.drain_timeout)),
    stop: leave(() => protocol.stop()),
  };
}

/** Starts a sidecar without waiting for the hub. It installs no signal handlers. */
export async function openSidecar(settings: SidecarSettings, logger: Logger): Promise<OpeningSidecar> {
  const folder = await DataFolder.claim(settings);
  try {
    return await assemble(folder, logger);
  } catch (error) {
    await folder.release();
    if ((error as NodeJS.ErrnoException).syscall === undefined) throw error;
    throw new UserError(`cannot use the data folder ${folder.settings.data_dir}: ${messageOf(error)}`);
  }
}
