import type { LookupAddress } from 'node:dns';
import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import { request as plainRequest } from 'node:http';
import { request as secureRequest } from 'node:https';
import { connect, isIP, type LookupFunction, type Socket } from 'node:net';
import { unescape as decode } from 'node:querystring';
import { chooseProxy } from '../../../../shared/src/node/proxy-choice.js';
import { canonicalHost, ruleText } from '../../settings/host-rule.js';
import { type AllowList, entryFor, type Target } from './allow-list.js';
import { Rejection } from './answers.js';
import type { Refusals } from './refusals.js';

const CONNECT_WITHIN_MS = 30_000;
/** A look-up cannot be called off, and waits for a thread that the whole sidecar shares. */
const MOST_LOOKUPS = 32;

/** The way to an allowed target: the addresses that were checked, or the sidecar's own proxy. */
type Way = { lookup: LookupFunction; proxy?: undefined } | { proxy: URL };

function answering(addresses: string[]): LookupFunction {
  const all: LookupAddress[] = addresses.map((address) => ({ address, family: isIP(address) }));
  const [{ address, family }] = all as [LookupAddress];
  // Node does not expect an answer at once: a failure to connect would then be thrown where nobody listens.
  return (_name, options, done) => setImmediate(() => (options.all ? done(null, all) : done(null, address, family)));
}

async function tunnelThrough(proxy: URL, target: Target, signal: AbortSignal): Promise<Socket> {
  const { username, password } = proxy;
  const login = Buffer.from(`${decode(username)}:${decode(password)}`).toString('base64');
  const path = ruleText(target);
  const headers = { host: path, ...((username || password) && { 'proxy-authorization': `Basic ${login}` }) };
  const send = proxy.protocol === 'https:' ? secureRequest : plainRequest;
  // Node would take the name in the proxy's certificate from the header `host`.
  const servername = isIP(proxy.hostname.replace(/^\[|\]$/g, '')) ? '' : proxy.hostname;
  const request = send(proxy.origin, { method: 'CONNECT', path, headers, servername, agent: false });
  try {
    const [{ statusCode }, socket, head] = await once(request.on('error', () => {}).end(), 'connect', { signal });
    if (statusCode !== 200) {
      socket.destroy();
      throw new Error(`the sidecar's own proxy answered ${statusCode}`);
    }
    socket.unshift(head);
    return socket;
  } catch (error) {
    request.destroy();
    throw error;
  }
}

async function connectTo(target: Target, checked: LookupFunction, signal: AbortSignal): Promise<Socket> {
  const socket = connect({ ...target, lookup: checked, allowHalfOpen: true, noDelay: true });
  try {
    await once(socket, 'connect', { signal });
    return socket;
  } catch (error) {
    socket.on('error', () => {}).destroy();
    throw error;
  }
}

/** Connects one attempt to what it may reach, and to nothing else. */
export class Dialer {
  private readonly lookups = new Map<string, Promise<string[]>>();

  /** `unneeded` are hosts that the agent's CLI asks for and does without. */
  constructor(
    private readonly allowed: AllowList,
    private readonly refusals: Refusals,
    private readonly unneeded: readonly string[] = [],
  ) {}

  /** Rejects if `target` is not allowed. */
  async wayTo(target: Target, protocol: string): Promise<Way> {
    const { host } = target;
    // This comes first, since a look-up alone would carry a name out.
    if (!this.allowed.allows(target)) throw this.refuse(target);
    if (host === 'localhost') return { lookup: answering(['127.0.0.1', '::1']) };
    const proxy = chooseProxy(new URL(`${protocol}//${ruleText(target)}`))?.url;
    if (isIP(host)) return proxy ? { proxy } : { lookup: answering([host]) };
    // Behind a proxy, a machine often cannot resolve the internet's names.
    const answers = await this.resolve(host).catch((error) => (proxy ? [] : Promise.reject(error)));
    const usable = answers.filter((address) => this.allowed.allowsAnswer(target, address));
    const local = answers.find((address) => !usable.includes(address));
    // A proxy resolves the name again, and might pick any of them.
    if (local && (proxy || usable.length === 0)) {
      const what = `${ruleText(target)}, which leads to the local address ${local}`;
      throw new Rejection(403, this.refusals.add(ruleText({ host: local, port: target.port }), what));
    }
    return proxy ? { proxy } : { lookup: answering(usable) };
  }

  /** `abandoned` ends the wait, but not a connection that was made. */
  async dial(target: Target, abandoned: AbortSignal): Promise<Socket> {
    const way = await this.wayTo(target, 'https:');
    abandoned.throwIfAborted();
    const late = new AbortController();
    const timer = setTimeout(() => late.abort(), CONNECT_WITHIN_MS);
    const signal = AbortSignal.any([abandoned, late.signal]);
    try {
      return await (way.proxy ? tunnelThrough(way.proxy, target, signal) : connectTo(target, way.lookup, signal));
    } catch (error) {
      throw late.signal.aborted ? new Rejection(504, `${ruleText(target)} did not answer`) : error;
    } finally {
      clearTimeout(timer);
    }
  }

  private refuse(target: Target): Rejection {
    if (!this.unneeded.includes(target.host)) {
      return new Rejection(403, this.refusals.add(ruleText(entryFor(target)), ruleText(target)));
    }
    const line = `The sandbox refused a connection to ${ruleText(target)}, which the agent's CLI does without.`;
    this.refusals.note(line);
    return new Rejection(403, line);
  }

  private async resolve(name: string): Promise<string[]> {
    const pending = this.lookups.get(name);
    if (pending) return pending;
    if (this.lookups.size >= MOST_LOOKUPS) throw new Rejection(503, 'too many names are being looked up');
    const answer = lookup(name, { all: true }).then((found) => {
      const addresses = found.flatMap(({ address }) => canonicalHost(address) ?? []);
      if (addresses.length === 0) throw new Error(`${name} has no address`);
      return addresses;
    });
    this.lookups.set(name, answer);
    return answer.finally(() => this.lookups.delete(name));
  }
}
