import type { TestHub, TestSidecar } from '../support/index.js';
import type { Fleet } from './fleet.js';
import type { FaultKind } from './plan.js';

export interface Fault {
  /** Faults overlap, but one target has one at a time. */
  target: unknown;
  begin(): unknown;
  end(): unknown;
}

function freeze(daemon: TestHub | TestSidecar): Fault {
  return { target: daemon, begin: () => daemon.signal('SIGSTOP'), end: () => daemon.signal('SIGCONT') };
}

function breakLinks(target: unknown, links: Fleet['databaseLinks'], how: 'cut' | 'stall'): Fault {
  const each = (action: typeof how | 'restore') => () => {
    for (const link of links) link[action]();
  };
  return { target, begin: each(how), end: each('restore') };
}

/** The kind decides which of the two suffers. */
export function faultOf(
  fleet: Fleet,
  kind: FaultKind,
  hub: TestHub,
  { sidecar, links }: Fleet['agents'][number],
): Fault {
  const { postgres, hubs } = fleet;
  switch (kind) {
    case 'kill_hub':
      return { target: hub, begin: () => fleet.kill(hub), end: () => fleet.revive(hub) };
    case 'kill_sidecar':
      return { target: sidecar, begin: () => fleet.kill(sidecar), end: () => sidecar.launch() };
    case 'freeze_hub':
      return freeze(hub);
    case 'freeze_sidecar':
      return freeze(sidecar);
    case 'cut_link':
      return breakLinks(links, links, 'cut');
    case 'stall_link':
      return breakLinks(links, links, 'stall');
    case 'crash_database':
      return { target: postgres, begin: () => postgres?.stop('crash'), end: () => postgres?.start() };
    case 'stall_database_link':
      return breakLinks(hub, [fleet.databaseLinks[hubs.indexOf(hub)]], 'stall');
  }
}
