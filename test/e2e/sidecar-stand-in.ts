import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { type WebSocket, WebSocketServer } from 'ws';
import { decodeFrame } from '../../shared/src/frames.js';
import { LIMITS } from '../../shared/src/limits.js';
import { SIDECAR_MESSAGES } from '../../shared/src/messages.js';
import { createLogger } from '../../shared/src/node/logger.js';
import { onCleanup, tempDir, until } from '../support/index.js';

// From the build, since the reaper and the worker threads are started by path.
const { checkSidecarOptions } = await import(`${process.env.TEST_BUILD_DIR}/sidecar/src/settings/load.js`);
const { openSidecar } = await import(`${process.env.TEST_BUILD_DIR}/sidecar/src/start.js`);

/** Plays a hub: it welcomes a sidecar and answers its report, and says nothing else unless the test does. */
export class StandInHub {
  readonly received = [];
  token = 'stand-in-token';
  heartbeatMs = 60_000;
  url = '';
  socket!: WebSocket;
  /** The paths of all upgrade requests. */
  readonly dialled: string[] = [];
  decide = ({ state }) => ({ running: 'continue', finished: 'accepted', lost: 'requeued' })[state];
  greet = () => this.send({ type: 'welcome', protocol: 1, heartbeat_interval_ms: this.heartbeatMs });
  private readonly taken = new Set();

  static async start(onRequest?: RequestListener) {
    const hub = new StandInHub();
    const server = createServer(onRequest);
    const verifyClient = ({ req }) =>
      hub.dialled.push(req.url) > 0 && req.headers.authorization === `Bearer ${hub.token}`;
    const sockets = new WebSocketServer({ server, verifyClient, maxPayload: LIMITS.frameBytes });
    sockets.on('connection', (socket) => hub.serve(socket));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    hub.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
    onCleanup(() => {
      for (const socket of sockets.clients) socket.terminate();
      server.close().closeAllConnections();
    });
    return hub;
  }

  send(...messages) {
    this.socket.send(JSON.stringify(messages));
  }

  assign(task_id, runner, more = {}) {
    this.send({ type: 'task_assign', task_id, generation: 1, runner, timeout_ms: 30_000, task: {}, ...more });
  }

  /** The oldest message of a type that has not been returned before. */
  async next(type) {
    const message = await until(() => this.received.find((each) => each.type === type && !this.taken.has(each)));
    this.taken.add(message);
    return message;
  }

  /** Waits for a result and acknowledges it. */
  async result() {
    const result = await this.next('task_result');
    const ref = { task_id: result.task_id, generation: result.generation };
    this.send({ type: 'log_ack', ...ref, seq: result.last_seq ?? 0 }, { type: 'result_ack', ...ref, accepted: true });
    return result;
  }

  /** A real sidecar in this process. */
  async open(options = {}) {
    const token = options.token_file ? undefined : this.token;
    const settings = checkSidecarOptions({ hub: this.url, token, name: 'tested', data_dir: tempDir(), ...options });
    const sidecar = await openSidecar(settings, createLogger('sidecar', 'silent', false));
    onCleanup(() => sidecar.stop());
    return sidecar;
  }

  async connect(options = {}) {
    const sidecar = await this.open(options);
    await sidecar.connected;
    return sidecar;
  }

  private serve(socket: WebSocket) {
    this.socket = socket;
    const reported = [];
    socket.on('message', (data) => {
      const { messages, error } = decodeFrame(SIDECAR_MESSAGES, String(data));
      if (error) throw new Error(`the sidecar sent a malformed message: ${error}`);
      for (const message of messages) {
        this.received.push(message);
        if (message.type === 'hello') this.greet();
        if (message.type !== 'state_report') continue;
        reported.push(...message.attempts);
        if (message.more) continue;
        const decisions = reported.map(({ result: _, ...entry }) => ({ ...entry, action: this.decide(entry) }));
        this.send({ type: 'state_report_ack', decisions });
      }
    });
  }
}
