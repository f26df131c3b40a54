import { beforeAll, expect, it } from 'vitest';
import { startHub, startPeer, type TestHub } from '../support/index.js';
import { post } from './api-requests.js';

let hub: TestHub;
let operations = [];
beforeAll(async () => {
  hub = await startHub();
  const { paths } = await (await fetch(`${hub.url}/openapi.json`)).json();
  operations = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => ({ path, method, ...operation })),
  );
});

const taking = (header: string) =>
  operations.filter(({ parameters }) => parameters?.some((each) => each.in === 'header' && each.name === header));
const exampleOf = (operation) => operation.requestBody?.content['application/json']?.example;

it('gives each operation a name of its own that a generator can use', () => {
  expect(operations.filter(({ operationId = '' }) => !/^[a-z][A-Za-z]+$/.test(operationId))).toEqual([]);
  expect(new Set(operations.map(({ operationId }) => operationId)).size).toBe(operations.length);
});

it('has an example that the hub takes for each JSON body', async () => {
  const withJson = operations.filter(({ requestBody }) => requestBody?.content['application/json']);
  expect(withJson.length).toBeGreaterThanOrEqual(5);
  const peer = await startPeer(hub, { runners: [{ name: 'example' }] });
  const batch = await hub.client.submitBatch({ tasks: [{ runner: 'example' }] });
  const attempt = await peer.accept();
  await peer.finish(attempt, { outcome: 'partial_pass' });
  const queued = await hub.client.submit({ runner: 'absent' });
  const ofLanding = withJson.filter(({ operationId }) => ['landTask', 'recordPush'].includes(operationId));
  for (const operation of withJson.filter((each) => !ofLanding.includes(each))) {
    const taskId = operation.operationId === 'tellTask' ? queued.id : attempt.task_id;
    const id = operation.path.startsWith('/api/batches') ? batch.id : taskId;
    const path = operation.path
      .replace(/{(task_)?id}/, id)
      .replace('{generation}', '1')
      .replace('{schedule}', 'nightly');
    const body = JSON.stringify(exampleOf(operation));
    const answer = await hub.fetch(path, { method: operation.method.toUpperCase(), body });
    const { items = [] } = await answer.json();
    const refused = [answer, ...items].filter(({ status }) => status >= 300);
    expect(refused, operation.operationId).toEqual([]);
  }
});

it('has examples that make a landing, and record its push', async () => {
  const example = (id: string) => exampleOf(operations.find(({ operationId }) => operationId === id));
  const hub = await startHub();
  const peer = await startPeer(hub, { runners: [{ name: 'patching' }, { name: 'muster.land' }] });
  await hub.client.submit({ runner: 'patching', workspace: { repo: 'https://example.com/app' } });
  const work = await peer.accept();
  await hub.fetch(`/api/attempts/${work.task_id}/1/artifacts/changes.patch`, { method: 'PUT', body: 'a patch' });
  await peer.finish(work, { outcome: 'completed' });
  const answer = await post(hub, `/api/tasks/${work.task_id}/land`, example('landTask'));
  expect(answer.status, await answer.text()).toBe(201);
  const init = { method: 'PUT', body: JSON.stringify(example('recordPush')) };
  expect((await hub.fetch(`/api/attempts/${(await peer.accept()).task_id}/1/push`, init)).status).toBe(204);
});

it('describes Idempotency-Key on the operations that heed it, and on no other', async () => {
  const heeding = [];
  for (const operation of operations.filter(exampleOf)) {
    const send = () => post(hub, operation.path, exampleOf(operation), { 'idempotency-key': operation.operationId });
    if ((await send()).status === 201 && (await send()).status === 200) heeding.push(operation);
  }
  expect(heeding).not.toEqual([]);
  expect(taking('Idempotency-Key')).toEqual(heeding);
});

it('describes the headers of streams, of sidecars and of refusals, and files as bytes', async () => {
  const giving = (type: string) => operations.filter(({ responses }) => responses[200]?.content?.[type]);
  expect(taking('Last-Event-ID')).toEqual(giving('text/event-stream'));
  expect(taking('Muster-Agent')).toEqual(operations.filter(({ path }) => path.startsWith('/api/attempts/')));
  const file = { content: { 'application/octet-stream': { schema: { format: 'binary' } } } };
  const uploads = operations.filter(({ operationId }) => operationId.startsWith('upload'));
  expect(uploads).toMatchObject(Array(3).fill({ requestBody: file }));
  const download = { responses: { 200: { ...file, headers: { 'Content-Disposition': {} } } } };
  expect(giving('application/octet-stream')).toMatchObject(Array(6).fill(download));
  for (const { responses } of operations) {
    expect(Object.keys(responses.default.headers)).toEqual(['Retry-After', 'WWW-Authenticate']);
  }
});
