import { get as plainGet } from 'node:http';
import { get as secureGet } from 'node:https';
import { connect } from 'node:net';

const ANSWER_WITHIN_MS = 2_000;

/** Whether a service answers: over HTTP with a status below 500, or at a `tcp://` address by accepting a connection. */
export function isReady(address: string): Promise<boolean> {
  const url = new URL(address);
  return new Promise((resolve) => {
    const settle = (ready: boolean): void => {
      clearTimeout(timer);
      probe.destroy();
      resolve(ready);
    };
    const timer = setTimeout(() => settle(false), ANSWER_WITHIN_MS);
    const get = url.protocol === 'https:' ? secureGet : plainGet;
    const probe =
      url.protocol === 'tcp:'
        ? connect(Number(url.port), url.hostname.replace(/^\[|\]$/g, ''), () => settle(true))
        : get(url, { agent: false }, ({ statusCode = 500 }) => settle(statusCode < 500));
    probe.on('error', () => settle(false));
  });
}
