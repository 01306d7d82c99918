import { Redis } from 'ioredis';
import { messageOf, UsageError } from '../../src/core/errors.js';
import type { Log } from '../../src/core/log.js';

const RECONNECT = 250;
const PATIENCE = 5000;

/** Starts a Lua script: `now` is the server's time in milliseconds, the one clock that all machines share. */
export const NOW = `local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)`;

/** Where a `redis://` URL points, without its credentials. */
export const redisLabel = (url: string): string => `Redis at ${URL.parse(url)?.host ?? 'the address given'}`;

/**
 * A connection that keeps trying to come back, and fails its commands at once while it is down. It resolves after the
 * first try, however that went, and logs each loss and return.
 */
export async function connectRedis(url: string, log: Pick<Log, 'info' | 'warn'>): Promise<Redis> {
  if (!URL.canParse(url)) throw new UsageError('The setting redis is not a URL. Write redis://HOST:PORT.');
  const redis = new Redis(url, {
    lazyConnect: true,
    enableOfflineQueue: false,
    autoResendUnfulfilledCommands: false,
    maxRetriesPerRequest: null,
    connectTimeout: PATIENCE,
    commandTimeout: PATIENCE,
    retryStrategy: () => RECONNECT,
  });
  let down = false;
  let refusal: string | undefined;
  redis.on('error', (error) => {
    if (/^(WRONGPASS|NOAUTH|NOPERM)/.test(error.message)) refusal = error.message;
    if (!down) log.warn(`${redisLabel(url)} cannot be reached: ${messageOf(error)}. Nothing is sent until it is back.`);
    down = true;
  });
  redis.on('ready', () => {
    if (down) log.info(`${redisLabel(url)} is back.`);
    down = false;
  });
  await redis.connect().catch(() => {});
  if (refusal === undefined) return redis;
  redis.disconnect();
  throw new UsageError(`${redisLabel(url)} refused the connection: ${refusal} Check the setting redis.`);
}
