import { once } from 'node:events';
import { connect } from 'node:net';
import { beforeAll, describe, expect, it } from 'vitest';
import { onCleanup, startHub, type TestHub, until } from '../support/index.js';
import { MIB } from './api-requests.js';

let hub: TestHub;
const tokens = { wrong: 'not-a-token', reader: '', admin: '' };
beforeAll(async () => {
  hub = await startHub();
  tokens.reader = (await hub.client.createToken({ name: 'reader', role: 'read' })).token;
  tokens.admin = hub.token;
});

/** Sends the head of a request, and leaves its body to the test. */
function begin(target: string, token: string | undefined, ...headers: string[]) {
  const socket = connect(hub.port, '127.0.0.1');
  onCleanup(() => socket.destroy());
  let heard = '';
  socket.on('data', (piece) => (heard += piece));
  const authorization = token ? [`authorization: Bearer ${tokens[token]}`] : [];
  socket.write([`${target} HTTP/1.1`, 'host: hub', ...authorization, ...headers, '', ''].join('\r\n'));
  return {
    socket,
    /** The statuses so far, once that many answers have their whole body. */
    async statuses(answers = 1) {
      await until(() => heard.endsWith('}') && heard.split('\r\n\r\n{').length > answers);
      return [...heard.matchAll(/HTTP\/1\.1 (\d+)/g)].map(([, status]) => Number(status));
    },
    invited: () => until(() => heard.startsWith('HTTP/1.1 100')),
  };
}

const LENGTH = `content-length: ${4 * MIB}`;

describe.each([
  ['an unknown route', 'POST /nothing', undefined, 404],
  ['an unknown route, with a token', 'POST /api/nothing', 'admin', 404],
  ['a wrong method', 'PUT /api/tasks', undefined, 404],
  ['a wrong method on an open route', 'POST /health', undefined, 404],
  ['a wrong method on a page', 'POST /docs/static/index.html', undefined, 404],
  ['an unreadable address', 'POST /api/tasks/%zz/retry', undefined, 400],
  ['no token', 'POST /api/tasks', undefined, 401],
  ['a wrong token', 'POST /api/batches', 'wrong', 401],
  ['too low a role', 'POST /api/tasks/bulk', 'reader', 403],
  ['an upload for no attempt', 'PUT /api/attempts/none/1/artifacts/a', 'admin', 404],
])('a large request with %s', (_name, target, token, status) => {
  it('is answered while its body is unfinished, and the connection then serves another', async () => {
    const { socket, statuses } = begin(target, token, LENGTH);
    socket.write(Buffer.alloc(4 * MIB - 1));
    expect(await statuses()).toEqual([status]);
    socket.write(' GET /health HTTP/1.1\r\nhost: hub\r\n\r\n');
    expect(await statuses(2)).toEqual([status, 200]);
  });

  it('is answered while its chunks still come', async () => {
    const { socket, statuses } = begin(target, token, 'transfer-encoding: chunked');
    socket.write('1\r\n{\r\n');
    expect(await statuses()).toEqual([status]);
  });

  it('is not invited to send its body', async () => {
    expect(await begin(target, token, LENGTH, 'expect: 100-continue').statuses()).toEqual([status]);
  });
});

it('invites the body of a request that it takes, and not of one that is too large', async () => {
  const body = '{"command":"true"}';
  const taken = begin('POST /api/tasks', 'admin', `content-length: ${body.length}`, 'expect: 100-continue');
  await taken.invited();
  taken.socket.write(body);
  expect(await taken.statuses()).toEqual([100, 201]);
  const large = begin('POST /api/tasks', 'admin', `content-length: ${5 * MIB}`, 'expect: 100-continue');
  expect(await large.statuses()).toEqual([413]);
});

it('does not close on a refused client that is still sending', async () => {
  const { socket, statuses } = begin(
    'POST /api/batches',
    undefined,
    `content-length: ${30 * MIB}`,
    'connection: close',
  );
  expect(await statuses()).toEqual([401]);
  socket.write(Buffer.alloc(30 * MIB));
  expect(await once(socket, 'close')).toEqual([false]);
});
