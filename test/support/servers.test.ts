import { Redis } from 'ioredis';
import pg from 'pg';
import { expect, it, onTestFinished } from 'vitest';
import { lacks, startPostgres, startRedis } from './servers.js';

async function query(url, sql) {
  const client = new pg.Client(url);
  await client.connect();
  return client.query(sql).finally(() => client.end());
}

it.skipIf(lacks('the PostgreSQL test server', 'postgres'))('PostgreSQL keeps its rows over a restart', async () => {
  const server = await startPostgres();
  onTestFinished(server.stop);
  const url = await server.freshDatabase();
  await query(url, `CREATE TABLE kept AS SELECT '书' AS title`);
  await server.restart(() => expect(query(url, 'SELECT 1')).rejects.toThrow('ECONNREFUSED'));
  expect((await query(url, 'SELECT * FROM kept')).rows).toEqual([{ title: '书' }]);
  await expect(query(await server.freshDatabase(), 'SELECT * FROM kept')).rejects.toThrow('does not exist');
});

it.skipIf(lacks('the Redis test server', 'redis'))('Redis comes back from a restart empty', async () => {
  const server = await startRedis();
  onTestFinished(server.stop);
  const redis = new Redis(server.url, { maxRetriesPerRequest: null }).on('error', () => {});
  onTestFinished(() => redis.disconnect());
  expect(await redis.incr('visits')).toBe(1);
  await server.restart();
  expect(await redis.get('visits')).toBeNull();
});
