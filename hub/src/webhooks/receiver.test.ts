import { once } from 'node:events';
import { createServer } from 'node:http';
import { expect, it, onTestFinished } from 'vitest';
import { Receiver } from './receiver.js';

it('takes an answer that switches protocols as a failure, and does not wait for ever', async () => {
  const server = createServer((_request, response) => {
    response.writeHead(101, { connection: 'upgrade', upgrade: 'websocket' }).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const receiver = new Receiver({ url: `http://127.0.0.1:${server.address().port}`, secret: 'words' }, 0);
  expect(await receiver.post('id', '{}', Date.now(), new AbortController().signal)).toEqual({
    reason: 'it closed the connection',
  });
});
