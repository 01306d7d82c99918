import { onTestFinished } from 'vitest';
import { httpTransport } from '../../../src/download/http/index.js';

/** A transport that lasts until the test ends, and for which every name is 127.0.0.1. */
export function client(options = {}) {
  const transport = httpTransport({
    connectTimeout: 50_000,
    readTimeout: 50_000,
    timeout: 50_000,
    maxBytes: 8 * 2 ** 20,
    resolver: async () => [{ address: '127.0.0.1', family: 4 }],
    ...options,
  });
  onTestFinished(() => transport.close());
  const { signal } = new AbortController();
  const fetch = (url, request = {}, context = {}) =>
    transport.fetch(
      { url, method: 'GET', headers: {}, idempotent: request.method !== 'POST', fetchKey: url, ...request },
      { signal, sent() {}, allowsPrivate: () => true, ...context },
    );
  const text = async (...args) => (await fetch(...args)).body.toString('latin1');
  const failure = (...args) =>
    fetch(...args).then(
      ({ status }) => Promise.reject(new Error(`Expected a failure, and got status ${status}`)),
      (error) => error,
    );
  return { fetch, text, failure, close: () => transport.close() };
}

/** A clock that moves only when told to. */
export function manualClock() {
  let now = 0;
  const timers = new Set();
  return {
    timers,
    now: () => now,
    after(ms, action) {
      const timer = { at: now + ms, action };
      timers.add(timer);
      return () => timers.delete(timer);
    },
    advance(ms) {
      now += ms;
      for (const timer of [...timers]) if (timer.at <= now && timers.delete(timer)) timer.action();
    },
  };
}

export const PATIENT = { timeout: 30_000, interval: 5 };
