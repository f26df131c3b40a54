// Muster with one plain HTTP request for each task, as any program without the client would send.
import { Agent, request } from 'node:http';
import { TOKEN } from '../servers.js';
import { connect as connectClient } from './muster.js';

export { prepareWorker } from './muster.js';

export async function connect(hub) {
  const agent = new Agent({ keepAlive: true });
  const options = {
    method: 'POST',
    agent,
    headers: { authorization: `Bearer ${TOKEN}`, 'content-type': 'application/json' },
  };
  const submit = (input) =>
    new Promise((resolve, reject) => {
      const onResponse = (response) => {
        if (response.statusCode === 201) response.resume().on('end', resolve);
        else reject(new Error(`the hub answered ${response.statusCode}`));
      };
      request(`${hub}/api/tasks`, options, onResponse)
        .on('error', reject)
        .end(JSON.stringify({ runner: 'noop', input }));
    });
  return { ...(await connectClient(hub)), submit };
}
