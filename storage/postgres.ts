import pg from 'pg';
import { messageOf, OperationalError, StoreUnavailable } from '../src/core/errors.js';
import type { Database, Sql, SqlValue } from './sql.js';

const INT8 = 20;
const NUMERIC = 1700;

function explain(error: unknown, label: string): unknown {
  const { code = '' } = error as { code?: string };
  const said = `${label}: ${messageOf(error)}.`;
  if (code === '53100') return new OperationalError(`The disk is full at ${said} Free some space and resume.`);
  if (/^(28|3D|42501)/.test(code)) return new OperationalError(`Cannot use ${said} Check the setting database.`);
  const passing = !(error instanceof pg.DatabaseError) || /^(08|40|53|57|55P03)/.test(code);
  return passing ? new StoreUnavailable(`PostgreSQL is not available at ${said}`) : error;
}

function numbered(sql: string): string {
  let index = 0;
  return sql.replace(/'[^']*'|"[^"]*"|\?/g, (match) => (match === '?' ? `$${++index}` : match));
}

function sqlOn(client: pg.Pool | pg.PoolClient, label: string): Sql {
  const query = (sql: string, params: readonly SqlValue[] = []): Promise<pg.QueryResult> =>
    client.query(numbered(sql), [...params]).catch((error) => Promise.reject(explain(error, label)));
  return {
    dialect: 'postgres',
    all: async (sql, params) => (await query(sql, params)).rows,
    get: async (sql, params) => (await query(sql, params)).rows[0],
    run: async (sql, params) => (await query(sql, params)).rowCount ?? 0,
  };
}

export function openPostgres(url: string): Database {
  const parsed = URL.parse(url);
  const label = parsed ? `postgres://${parsed.host}${parsed.pathname}` : 'the PostgreSQL database';
  const getTypeParser = (type: number): unknown =>
    type === INT8 || type === NUMERIC ? Number : pg.types.getTypeParser(type);
  const pool = new pg.Pool({
    connectionString: url,
    max: 6,
    connectionTimeoutMillis: 10_000,
    types: { getTypeParser } as never,
  });
  // A connection that breaks while idle is replaced, and one that breaks in use fails its query.
  pool.on('error', () => {}).on('connect', (client) => client.on('error', () => {}));
  return {
    ...sqlOn(pool, label),
    label,
    async transaction(work) {
      const client = await pool.connect().catch((error) => Promise.reject(explain(error, label)));
      const tx = sqlOn(client, label);
      let broken = false;
      try {
        await tx.run('BEGIN');
        const result = await work(tx);
        await tx.run('COMMIT');
        return result;
      } catch (error) {
        broken = await tx.run('ROLLBACK').then(
          () => false,
          () => true,
        );
        throw error;
      } finally {
        client.release(broken);
      }
    },
    close: () => pool.end(),
  };
}
