import { expect, it } from 'vitest';
import { describeStores } from '../support/index.js';
import { openRig } from './rig.js';

describeStores('a sidecar that has left', (kind) => {
  const namesAt = async (hub) => (await hub.store.fleet.overview()).agents.map(({ name }) => name);

  it('is forgotten by every hub after the retention, unless it holds a task, and may come back', async () => {
    const rig = await openRig(kind, { retention: '5h', stuck_after: '1d' });
    const busy = await rig.connect('busy');
    await rig.submit({ command: 'true' });
    await busy.start();
    for (const agent of [busy, await rig.connect('gone')]) await rig.disconnect(agent);
    await rig.connect('here');
    const other = rig.openHub();
    await rig.pass('4h');
    expect(await namesAt(other)).toEqual(['busy', 'gone', 'here']);
    await rig.pass('1h');
    expect([await namesAt(rig), await namesAt(other)]).toEqual(Array(2).fill(['busy', 'here']));
    await rig.connect('gone');
    expect(await namesAt(other)).toEqual(['busy', 'gone', 'here']);
  });

  it('is not forgotten just after the hub was down', async () => {
    const rig = await openRig(kind, { retention: '5h' });
    await rig.disconnect(await rig.connect('a'));
    rig.time.now += 24 * 3_600_000;
    await rig.sweep();
    await rig.pass('9m');
    expect(await namesAt(rig)).toEqual(['a']);
    await rig.pass('1m');
    expect(await namesAt(rig)).toEqual([]);
  });

  it('is forgotten after ten minutes if 200 have left since, unless tasks with no runner wait for it', async () => {
    const rig = await openRig(kind);
    await rig.disconnect(await rig.connect('laptop', { runners: [{ name: 'default' }] }));
    for (const [wave, size] of [
      ['early', 30],
      ['late', 200],
    ] as const) {
      await rig.pass('1s');
      await Promise.all(Array.from({ length: size }, (_, n) => rig.connect(`${wave}-${n}`).then(rig.disconnect)));
    }
    await rig.pass('9m');
    expect(await namesAt(rig)).toHaveLength(231);
    await rig.pass('1m');
    expect((await namesAt(rig)).filter((name) => !name.startsWith('late'))).toEqual(['laptop']);
    expect(await rig.database.read.all('SELECT name FROM agents')).toHaveLength(201);
  });
});
