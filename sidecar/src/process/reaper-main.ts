// Run by the reaper's shell once the sidecar is dead. It loads next to nothing, so that it starts at once.
import { Census } from './census.js';
import { stopOrphans } from './orphans.js';

const [prefix = '?', graceMs, ...lastSeen] = process.argv.slice(2);
const census = new Census((mark) => mark.startsWith(prefix));
for (const each of lastSeen) {
  const [pid, started = ''] = each.split(':');
  census.remember(Number(pid), started, prefix);
}
await stopOrphans(census, Number(graceMs));
