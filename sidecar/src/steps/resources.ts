import type { Host } from '../execution/host.js';
import type { HubApi } from '../link/hub-api.js';
import type { Service } from '../services/service.js';
import type { RepositoryRule } from '../settings/repository-rules.js';
import type { CacheStore } from '../setup-cache/store.js';
import type { Policies } from '../workspace/policy.js';
import { RepositoryGate } from '../workspace/repository-gate.js';
import type { Offering } from './admission.js';

/** What the steps of all attempts draw on. */
export interface Resources extends Offering {
  host: Host;
  hub: HubApi;
  /** Absent if the sidecar has no such setting. */
  repositories?: readonly RepositoryRule[];
  policies: Policies;
  setupCache: CacheStore;
  checkpointIntervalMs: number;
  services: ReadonlyMap<string, Service>;
}

/** For a task on `repo`, which is as `locateRepo` gives it. Nothing if any address may be fetched. */
export function gateFor(resources: Resources, repo: string, isSandboxed: boolean): RepositoryGate | undefined {
  const { repositories: rules, allowCommands, host } = resources;
  return rules || isSandboxed
    ? new RepositoryGate({ ...host, rules, allowCommands, sidecar: host.name }, repo)
    : undefined;
}
