/** @module-tag slow */
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { describeStores, startHub, startSidecar } from '../support/index.js';
import { fuzz, soup } from './fuzz.js';

const NUMBERS = ['0', '1', '2147483648', '999999999999999', '9007199254740993'];
const PIECES = [
  ...NUMBERS,
  ...":.,-@_%\\'\0é",
  'a',
  's',
  'd',
  'true',
  'queued',
  '0000-01-01T00:00:00Z',
  '2031-02-30T00:00:00 01:00',
];
const value = fc.oneof(fc.constantFrom(...NUMBERS), soup(PIECES, 3));

describeStores('cursors, filters and offsets', (store) => {
  it('are taken or refused, and never fail the hub', async () => {
    const hub = await startHub(await store.settings());
    await startSidecar(hub);
    const { id } = await hub.run({ command: 'echo one; echo two' });
    const { paths } = await (await hub.fetch('/openapi.json')).json();
    const reads = Object.entries(paths).flatMap(([path, { get }]) => {
      const parameters = (get?.parameters ?? []).filter((each) => each.in !== 'path' && !/wait|follow/.test(each.name));
      const address = path.replace('/tasks/{id}', `/tasks/${id}`);
      return address.includes('{') ? [] : parameters.map((parameter) => ({ address, ...parameter }));
    });
    expect(reads.length).toBeGreaterThan(20);

    await fuzz(300, [fc.constantFrom(...reads), value], async ({ address, name, in: place }, text) => {
      const headers = { accept: 'text/event-stream', [name]: text.replace(/[^ -~]/g, '') };
      const response = await (place === 'header'
        ? hub.fetch(address, { headers })
        : hub.fetch(`${address}?${name}=${encodeURIComponent(text)}`));
      await response.body?.cancel();
      expect(response.status).toBeLessThan(500);
    });
  });
});
