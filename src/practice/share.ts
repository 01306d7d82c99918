import { get, type IncomingMessage } from 'node:http';
import { OperationalError, UsageError } from '../core/errors.js';
import { PRESENCE, startPracticeSite } from './site.js';

/** Where the example spiders look for the practice site. A fixed address lets one run be compared with the last. */
export const PRACTICE_URL = 'http://127.0.0.1:8642';

const PATIENCE_MS = 10_000;
const TRIES = 5;

/** An open line to the practice site on this port, or else what is known of the port's holder. */
function callOn(port: number): Promise<IncomingMessage | 'stranger' | 'left'> {
  return new Promise((resolve) => {
    const request = get({ host: '127.0.0.1', port, path: PRESENCE.path, agent: false, timeout: PATIENCE_MS });
    const giveUp = (): void => {
      resolve('stranger');
      request.destroy();
    };
    request.on('timeout', giveUp).on('error', () => resolve('left'));
    request.on('response', (response) => {
      if (!response.headers[PRESENCE.header]) return giveUp();
      request.off('timeout', giveUp).setTimeout(0);
      response.socket.unref();
      resolve(response.resume());
    });
  });
}

/** Serves the port or shares it, and gives the way to stop. `onLost` is called when a shared site goes. */
async function occupy(port: number, onLost: () => void): Promise<() => unknown> {
  // The holder may leave between the failed listen and the call.
  for (let tries = 0; tries < TRIES; tries++) {
    try {
      return (await startPracticeSite({ port, unref: true })).close;
    } catch (error) {
      if ((error as { cause?: NodeJS.ErrnoException }).cause?.code !== 'EADDRINUSE') throw error;
    }
    const line = await callOn(port);
    if (line === 'stranger') break;
    if (line === 'left') continue;
    if (line.destroyed) continue;
    line.once('close', onLost);
    return () => line.destroy();
  }
  throw new OperationalError(
    `Port ${port} is held by a program that is not the practice site. Stop that program, or use a URL with another port.`,
  );
}

/**
 * Makes sure that a practice site answers at `url` until `close()`. It starts one, or shares the one that is there
 * and takes the port over if that one stops. It never keeps the process alive.
 */
export async function usePracticeSite(url: string = PRACTICE_URL): Promise<{ close(): Promise<void> }> {
  const parsed = URL.parse(url);
  const port = Number(parsed?.port);
  if (parsed?.protocol !== 'http:' || !['127.0.0.1', 'localhost'].includes(parsed.hostname) || !port) {
    throw new UsageError(`The practice site runs on this machine: give a URL like ${PRACTICE_URL}, not ${url}.`);
  }
  let closed = false;
  const takeOver = (): void => {
    // Nobody awaits this. If a stranger wins the port, the crawl's own failures report it.
    if (!closed) held = occupy(port, takeOver).catch(() => undefined);
  };
  let held: Promise<(() => unknown) | undefined> = occupy(port, takeOver);
  await held;
  return {
    async close() {
      closed = true;
      await (await held)?.();
    },
  };
}
