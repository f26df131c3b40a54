import fc from 'fast-check';
import { expect, it } from 'vitest';
import { compareQueue, Line, Waiter } from './line.js';

const step = fc.record({
  act: fc.constantFrom('add', 'add', 'remove', 'move', 'pass over', 'pass over its line', 'put back'),
  which: fc.nat(),
  priority: fc.integer({ min: -2, max: 2 }),
});

it('lines within a line always begin with the first waiter that is not passed over', () => {
  const property = fc.property(fc.array(step, { maxLength: 200, size: 'max' }), (steps) => {
    const top = new Line<Line<Waiter>>();
    const lines = [new Line(), new Line(), new Line()];
    for (const line of lines) top.add(line);
    const waiters: Waiter[] = [];
    const passed = new Set<Waiter>();
    for (const [seq, { act, which, priority }] of steps.entries()) {
      const waiter = waiters[which % waiters.length];
      if (act === 'add' || !waiter) lines[which % 3].add(waiters[waiters.push(new Waiter({ priority, seq })) - 1]);
      else if (act === 'remove') waiter.line.remove(waiters.splice(waiters.indexOf(waiter), 1)[0]);
      else if (act === 'move') waiter.moveTo({ priority, seq });
      else if (act === 'put back') {
        for (const each of passed) each.setPassedOver(false);
        passed.clear();
      } else {
        const chosen = act === 'pass over' ? waiter : waiter.line;
        chosen.setPassedOver(true);
        passed.add(chosen);
      }
      const open = waiters.filter((each) => !passed.has(each) && !passed.has(each.line));
      expect(top.first?.first).toBe(open.sort((one, other) => compareQueue(one.head, other.head))[0]);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 100 });
});
