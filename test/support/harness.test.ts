import { once } from 'node:events';
import { type AddressInfo, connect, createServer } from 'node:net';
import { beforeAll, describe, expect, it } from 'vitest';
import {
  describePostgres,
  freePort,
  isGone,
  onCleanup,
  runProcess,
  sql,
  startPostgres,
  startProcess,
  startProxy,
  until,
  untilGone,
} from './index.js';

describe('clean-up', () => {
  let ofFile: number;
  let ofTest: number;
  beforeAll(() => {
    ofFile = startProcess(['sleep', '300']).pid;
  });

  it('lets a test start a tree of processes', async () => {
    const shell = startProcess(['sh', '-c', 'sleep 300 & echo $!; wait']);
    ofTest = Number(await until(() => shell.stdout));
    expect(isGone(ofTest)).toBe(false);
  });

  it("ends that tree with the test, and leaves the file's alone", async () => {
    await untilGone(ofTest);
    expect(isGone(ofFile)).toBe(false);
  });
});

it('gives no port twice, though nothing listens on it yet', async () => {
  const ports = new Set<number>();
  for (let n = 0; n < 600; n++) ports.add(await freePort());
  expect(ports.size).toBe(600);
});

it('gives a process none of our variables', async () => {
  const { stdout } = await runProcess(['env']);
  expect(stdout.match(/^\w+/gm)?.sort()).toEqual(['GIT_CONFIG_NOSYSTEM', 'HOME', 'LANG', 'PATH']);
});

it('keeps a stalled link open and silent, and closes a cut one', async () => {
  const echo = createServer((socket) => socket.on('error', () => {}).pipe(socket)).listen(0, '127.0.0.1');
  onCleanup(() => echo.close());
  await once(echo, 'listening');
  const proxy = await startProxy(echo.address() as AddressInfo);
  const roundTrip = async () => {
    const socket = connect(proxy.port, '127.0.0.1').on('error', () => {});
    socket.write('a');
    await once(socket, 'data');
    return socket;
  };
  const first = await roundTrip();
  proxy.stall();
  first.write('b');
  proxy.restore();
  await roundTrip();
  expect([first.bytesRead, first.destroyed]).toEqual([1, false]);
  proxy.cut();
  await until(() => first.destroyed);
});

describePostgres('a throwaway PostgreSQL', () => {
  it('keeps its data through a crash', async () => {
    const server = await startPostgres();
    const url = await server.createDatabase();
    await sql(url, 'CREATE TABLE kept AS SELECT 7 AS n');
    await server.restart('crash');
    expect(await sql(url, 'SELECT n FROM kept')).toEqual([{ n: 7 }]);
  });
});
