// The least that running a command can cost: spawn it with pipes, and wait for it to close.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { withCpuPerTask } from './resources.js';
import { inParallel, perSecond } from './workload.js';

const { count, lanes } = JSON.parse(process.argv[2]);
process.on('message', () => process.exit(0));
const spawnAll = () => perSecond(count, () => inParallel(count, lanes, () => once(spawn('true'), 'close')));
process.send(await withCpuPerTask(count, { serverPids: [], workerPids: [process.pid] }, spawnAll));
