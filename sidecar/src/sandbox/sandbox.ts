import { homedir } from 'node:os';
import { relative } from 'node:path';
import { UserError } from '../../../shared/src/problem.js';
import type { Processes } from '../process/types.js';
import type { RunnerSettings } from '../settings/runner-settings.js';
import type { Box } from './bubblewrap.js';
import { isWithin, realPathOf } from './fence.js';
import { innerEnvironment } from './inner-environment.js';
import { type Limits, limitsOf } from './limits.js';
import { findProgram } from './system.js';
import { findToolchains } from './toolchains.js';
import { shows, type View, viewOf } from './view.js';

/** Agent CLIs update themselves while a sidecar runs. */
const TOOLCHAINS_FRESH_MS = 10_000;

/** What all sandboxes of one sidecar share. */
export interface Site {
  /** The sidecar's name. */
  name: string;
  processes: Processes;
  killGraceMs: number;
  privatePaths: readonly string[];
  /** The `write` of every runner. */
  writtenByAny: readonly string[];
}

/** What a runner gives its sandbox. */
export interface Occupant {
  settings: NonNullable<RunnerSettings['sandbox']>;
  /** As it would be with no sandbox. */
  env: Record<string, string>;
  /** The part of it that the runner's settings spell out. */
  ownEnv: Record<string, string>;
  /** The files that its command names. */
  programs: readonly string[];
  /** The `ready` addresses of its services. */
  services: readonly string[];
}

/** A sandbox as it can be had at one moment. */
export interface Plan extends Omit<Box, 'bridges' | 'mounts'> {
  view: View;
  env: Record<string, string>;
  /** By their names in the user's home, what the view shows of that. */
  inHome: Map<string, string>;
}

/** One runner's sandbox. */
export class Sandbox {
  readonly limits: Limits;
  private readonly home = realPathOf(homedir()) ?? homedir();
  private found?: { toolchains: string[]; at: number };

  constructor(
    readonly site: Site,
    readonly occupant: Occupant,
  ) {
    this.limits = limitsOf(occupant.settings);
  }

  /** Throws a `UserError` where it cannot be had. */
  plan(): Plan {
    if (process.platform !== 'linux') throw new UserError('there is no sandbox on this system, only on Linux');
    const { site, occupant, limits, home } = this;
    const { read = [], write = [] } = occupant.settings;
    const [bwrap, socat] = ['bwrap', 'socat'].map((name) => this.require(name)) as [string, string];
    const view = viewOf({ ...site, read, write, home, toolchains: this.toolchains(socat) });
    const env = innerEnvironment(occupant.env, occupant.ownEnv, (path) => shows(view, path));
    const inHome = view.mounts
      .filter(({ at, kind }) => at !== home && isWithin(at, home) && !kind.startsWith('hidden'))
      .map(({ at }): [string, string] => [relative(home, at), at]);
    return { bwrap, socat, view, env, limits, graceMs: site.killGraceMs, inHome: new Map(inHome) };
  }

  private require(name: string): string {
    const path = findProgram(name, process.env.PATH) ?? findProgram(name, '/usr/bin');
    if (path === undefined) throw new UserError(`${name} is not installed`);
    return realPathOf(path) ?? path;
  }

  private toolchains(socat: string): string[] {
    const { env, programs } = this.occupant;
    const at = performance.now();
    if (!this.found || at - this.found.at > TOOLCHAINS_FRESH_MS) {
      this.found = { at, toolchains: findToolchains(env, [...programs, socat], this.home) };
    }
    return this.found.toolchains;
  }
}
