// The least that running a command can cost: spawn it with pipes, and wait for it to close.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { inParallel, perSecond } from './workload.js';

const { count, lanes } = JSON.parse(process.argv[2]);
process.on('message', () => process.exit(0));
process.send(await perSecond(count, () => inParallel(count, lanes, () => once(spawn('true'), 'close'))));
