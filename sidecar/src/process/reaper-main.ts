// Run by the reaper's shell once the sidecar is dead. It loads next to nothing, so that it starts at once.
import { Census } from './census.js';
import { stopOrphans } from './orphans.js';

const [prefix = '?', graceMs, ...lastSeen] = process.argv.slice(2);
const census = new Census((mark) => mark.startsWith(prefix));
const leaders = new Map<number, string>();
for (const each of lastSeen) {
  const [pid, started] = each.split(':');
  if (started === undefined) leaders.set(Number(pid), prefix);
  else census.remember(Number(pid), started, prefix);
}
// Only this first count trusts the leaders' ids, which may go to strangers once they have died.
census.count(leaders);
await stopOrphans(census, Number(graceMs));
