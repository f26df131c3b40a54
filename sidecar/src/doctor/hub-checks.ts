import { json } from 'node:stream/consumers';
import { formatRoughly } from '../../../shared/src/duration.js';
import { pathToHub } from '../../../shared/src/node/proxy.js';
import { messageOf } from '../../../shared/src/problem.js';
import { identitySchema } from '../../../shared/src/token.js';
import { Credentials, connectionFault } from '../link/credentials.js';
import { webSocketDial } from '../link/dial-websocket.js';
import { problemDetail, sendRequest } from '../link/http-request.js';
import type { ProbeResult } from '../runners/runner.js';
import type { SidecarSettings } from '../settings/load.js';
import type { Finding } from './finding.js';

const ANSWER_WITHIN_MS = 5_000;
const CHECK_ADDRESS =
  'Check "hub", that the hub is running, and that it listens on more than 127.0.0.1 if it is remote.';

/** A hub of the first release has no tokens that expire. */
const identityOfAnyHub = identitySchema.partial({ expires_at: true });

function expiryText(expiresAt: string | null | undefined): string {
  return expiresAt ? `, which expires at ${expiresAt}, in ${formatRoughly(Date.parse(expiresAt) - Date.now())}` : '';
}

/** Opens the socket and closes it before `hello`, so the hub never takes this for a sidecar. */
function socketFault(address: string, credentials: Credentials, via: string): Promise<string | undefined> {
  return new Promise((resolve) => {
    const finish = (fault?: string): void => {
      clearTimeout(timer);
      socket.close(true);
      resolve(fault);
    };
    const ignore = (): void => {};
    const events = { opened: finish, frame: ignore, heard: ignore };
    const socket = webSocketDial(credentials)(address, { ...events, closed: ({ message }) => finish(message) });
    const timer = setTimeout(() => finish(`there was no answer${via}`), ANSWER_WITHIN_MS);
  });
}

async function checkHub(address: string, name: string, credentials: Credentials): Promise<ProbeResult> {
  const fail = (message: string, fix: string): ProbeResult => ({ ok: false, message, fix });
  const newToken = `Run "muster token create ${name} --role agent --agent ${name}", and set "token" or "token_file".`;
  const { agent: proxy, via } = pathToHub(new URL(address));
  const checkWay = proxy ? `${CHECK_ADDRESS} Check the proxy too, or add the hub to NO_PROXY.` : CHECK_ADDRESS;
  const signal = AbortSignal.timeout(ANSWER_WITHIN_MS);
  try {
    const response = await sendRequest({ url: new URL('api/whoami', address), credentials, signal });
    if (response.statusCode === 401) return fail(`the token is refused: ${await problemDetail(response)}`, newToken);
    if (response.statusCode !== 200) return fail(`it answered: ${await problemDetail(response)}${via}`, checkWay);
    const identity = identityOfAnyHub.safeParse(await json(response).catch(() => {})).data;
    if (!identity) return fail(`what answers there is not a Muster hub${via}`, checkWay);
    const { role, agent } = identity;
    if (role !== 'agent' && role !== 'admin')
      return fail(`a token with the role ${role} cannot run a sidecar`, newToken);
    if (agent !== null && agent !== name) {
      return fail(
        `the token is bound to the name ${agent}, not ${name}`,
        `Set "name" to ${agent}, or use another token.`,
      );
    }
    const fault = await socketFault(address, credentials, via);
    if (fault) {
      const fix = proxy
        ? "Let the proxy open tunnels (CONNECT) to the hub's port."
        : 'Let the proxy pass WebSocket upgrades on.';
      return fail(`its WebSocket does not open: ${fault}`, fix);
    }
    const token = `the ${role} token "${identity.name}"${expiryText(identity.expires_at)}`;
    return { ok: true, message: `it answers${via}, and takes ${token}` };
  } catch (error) {
    return fail(
      `it cannot be reached: ${signal.aborted ? `there was no answer${via}` : connectionFault(error)}`,
      checkWay,
    );
  }
}

export async function checkHubs(settings: SidecarSettings): Promise<Finding[]> {
  let credentials: Credentials;
  try {
    credentials = new Credentials(settings);
  } catch (error) {
    return [{ name: 'credentials', ok: false, message: messageOf(error) }];
  }
  return Promise.all(
    settings.hub.map(async (address) => ({
      name: `hub ${address}`,
      ...(await checkHub(address, settings.name, credentials)),
    })),
  );
}
