import { expect, it, vi } from 'vitest';
import { systemClock } from '../../../shared/src/clock.js';
import { createLogger } from '../../../shared/src/node/logger.js';
import { MemoryBudget } from '../memory/budget.js';
import { Session } from './session.js';

it('goes on reading, and on counting heartbeats, after megabytes of messages that it does not know', () => {
  const socket = {
    unsentBytes: 0,
    send: vi.fn(),
    ping: vi.fn(),
    pause: vi.fn(),
    resume: vi.fn(),
    close: vi.fn(),
    destroy: vi.fn(),
  };
  const host = {
    store: {} as never,
    heartbeatMs: 1,
    logger: createLogger('test', 'silent'),
    budget: new MemoryBudget(systemClock),
    fleetBytes: async () => 0,
    backedUp: vi.fn(),
    opened: vi.fn(),
    ended: vi.fn(),
  };
  const session = new Session('id', socket, async () => true, host);
  for (const _ of [1, 2, 3]) session.receive(JSON.stringify({ type: 'from_the_future', text: 'x'.repeat(2 ** 21) }));
  expect(socket.pause).not.toHaveBeenCalled();
  for (const _ of [1, 2, 3]) session.tick();
  expect(socket.destroy).toHaveBeenCalledOnce();
});
