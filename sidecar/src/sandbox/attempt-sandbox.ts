import { lstatSync, mkdirSync, realpathSync, symlinkSync } from 'node:fs';
import { dirname, join, normalize } from 'node:path';
import type { Processes } from '../process/types.js';
import { startInside } from './bubblewrap.js';
import { type Fence, isWithin } from './fence.js';
import { HOME, OWN, PARTS, WORKSPACE } from './layout.js';
import type { Mount } from './mounts.js';
import { type Bridge, type Egress, type EgressRequest, openEgress } from './network/egress.js';
import type { Provider, ProviderRequest } from './network/provider.js';
import type { Plan, Sandbox } from './sandbox.js';
import { StandingShell } from './standing-shell.js';
import { findProgram, writeOwnEtc } from './system.js';

export interface Folders {
  read?: readonly string[];
  write?: readonly string[];
}

export interface Opening extends Pick<EgressRequest, 'say' | 'warn'> {
  provider?(request: ProviderRequest): Promise<Provider>;
}

const moved = (path: string, from: string, to: string): string | undefined =>
  isWithin(path, from) ? to + path.slice(from.length) : undefined;

/** The folders and the network that the commands of one attempt share. Each command has a sandbox of its own. */
export class AttemptSandbox {
  /** The environment of the task's commands. */
  env: Record<string, string>;
  /** The task's own folders. */
  readonly fence: Fence;
  private readonly plan: Plan;
  private readonly own: string;
  private readonly workspace: string;
  private readonly etc: Mount[];
  private readonly shells = new Map<string, StandingShell>();
  private egress?: Egress;

  /** `root` is the attempt's folder, and `work` its checkout in there. Throws where the sandbox cannot be had. */
  constructor(
    private readonly sandbox: Sandbox,
    private readonly folders: { root: string; work: string },
    private readonly taskEnv: Record<string, string> = {},
  ) {
    this.plan = sandbox.plan();
    this.env = { ...this.plan.env, ...taskEnv };
    const root = realpathSync(folders.root);
    this.own = join(root, OWN);
    this.workspace = moved(folders.work, folders.root, root) as string;
    for (const part of Object.values(PARTS)) mkdirSync(join(this.own, part), { recursive: true });
    const etc = join(root, 'etc');
    const names = writeOwnEtc(etc, findProgram('git-lfs', this.plan.env.PATH) !== undefined);
    this.etc = names.map((name) => ({ at: join('/etc', name), kind: 'read', from: join(etc, name) }));
    this.fence = { within: [this.workspace, this.part('home'), this.part('outbox')] };
  }

  /** The folders of the machine's that it may read or write. */
  get shared(): Fence {
    return this.plan.view.fence;
  }

  /** Around the folder that the task's commands ran in. */
  fenceAround(folder: string): Fence {
    return isWithin(folder, this.folders.root) ? this.fence : this.shared;
  }

  /** Its path, which holds inside too. */
  get socat(): string {
    return this.plan.socat;
  }

  /** Of Muster's own helpers inside. */
  get helperEnv(): Record<string, string> {
    return { PATH: this.plan.env.PATH ?? '', HOME };
  }

  /** On this machine. */
  part(name: keyof typeof PARTS): string {
    return join(this.own, PARTS[name]);
  }

  inside(path: string): string {
    const real = moved(path, this.folders.root, dirname(this.own)) ?? path;
    return moved(real, this.workspace, WORKSPACE) ?? moved(real, this.own, OWN) ?? real;
  }

  outside(named: string): string {
    const path = normalize(named);
    return moved(path, WORKSPACE, this.workspace) ?? moved(path, OWN, this.own) ?? path;
  }

  /** Call it before the first of the task's commands, which could leave links in its home. */
  async open({ provider: provide, say, warn }: Opening): Promise<void> {
    const { site, occupant } = this.sandbox;
    const { network = [], networkSetting: setting } = occupant.settings;
    const request = { runnerEnv: occupant.env, taskEnv: this.taskEnv, env: this.env, home: this.part('home') };
    const provider = await provide?.(request);
    this.linkIntoHome();
    this.egress = await openEgress({
      ...{ network, setting, provider, say, warn },
      env: this.env,
      folder: this.part('sockets'),
      sidecar: site.name,
      services: occupant.services,
    });
    this.env = { ...(provider?.env ?? this.env), ...this.egress.env };
  }

  /** Cuts it off from the network. */
  close(): void {
    this.egress?.close();
    this.egress = undefined;
  }

  /** For the task's commands. A spec names its folder as it is outside. */
  get commands(): Processes {
    return this.processes(this.ownMounts(), this.egress?.bridges ?? [], (cwd) => this.inside(cwd));
  }

  /** For a helper, which gets no network. */
  lending(folders: Folders): Processes {
    return this.processes([...this.ownMounts(), ...this.lent(folders)], [], (cwd) => this.inside(cwd));
  }

  /** The same for git, whose commands share a sandbox until `rest`. */
  lendingToGit(folders: Folders): Processes {
    const key = JSON.stringify(folders);
    const input = join(this.part('inbox'), `git-${this.shells.size}`);
    const shell = this.shells.get(key) ?? new StandingShell(this.inPlace(folders), input);
    this.shells.set(key, shell);
    return shell;
  }

  /** Resolves once git has no process left. */
  async rest(): Promise<void> {
    await Promise.all([...this.shells.values()].map((shell) => shell.rest()));
  }

  /** The task's own folders too are at the paths that they have outside. Its names for them are links. */
  private inPlace({ read = [], write = [] }: Folders): Processes {
    const mounts = this.lent({ read: [this.own, ...read], write: [this.workspace, this.part('home'), ...write] });
    const links = [
      { at: WORKSPACE, kind: 'link', from: this.workspace },
      { at: OWN, kind: 'link', from: this.own },
    ] satisfies Mount[];
    // The sidecar's folder may itself be under one of those names.
    const free = links.filter((link) => !mounts.some(({ at }) => isWithin(at, link.at)));
    return this.processes([...mounts, ...free], [], (cwd) => cwd);
  }

  private ownMounts(): Mount[] {
    mkdirSync(this.workspace, { recursive: true });
    return [
      { at: WORKSPACE, kind: 'write', from: this.workspace },
      { at: OWN, kind: 'read', from: this.own },
      { at: HOME, kind: 'write', from: this.part('home') },
      { at: join(OWN, PARTS.outbox), kind: 'write', from: this.part('outbox') },
    ];
  }

  private lent({ read = [], write = [] }: Folders): Mount[] {
    const { root } = this.folders;
    const realRoot = dirname(this.own);
    const as = (kind: Mount['kind']) => (path: string) => ({ at: moved(path, root, realRoot) ?? path, kind });
    const link: Mount[] = root === realRoot ? [] : [{ at: root, kind: 'link', from: realRoot }];
    return [...read.map(as('read')), ...write.map(as('write')), ...link];
  }

  private processes(own: readonly Mount[], bridges: readonly Bridge[], place: (cwd: string) => string): Processes {
    const box = { ...this.plan, bridges, mounts: [...this.plan.view.mounts, ...this.etc, ...own] };
    return { start: (spec) => startInside(this.sandbox.site.processes, box, { ...spec, cwd: place(spec.cwd) }) };
  }

  /** So that `~/.rustup` and its like are found from the new home too. What is there already stays. */
  private linkIntoHome(): void {
    const linked: string[] = [];
    for (const [name, target] of this.plan.inHome) {
      const path = join(this.part('home'), name);
      if (linked.some((link) => isWithin(path, link)) || lstatSync(path, { throwIfNoEntry: false })) continue;
      mkdirSync(dirname(path), { recursive: true });
      symlinkSync(target, path);
      linked.push(path);
    }
  }
}
