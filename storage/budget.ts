import type { HostBudget, Permit, Refusal } from '../src/core/budget.js';
import type { Clock } from '../src/core/clock.js';
import type { Database } from './sql.js';

const PERMIT: Permit = { sent() {}, release() {} };

/** A budget that keeps each host's pause in the database, so that a later process honours it too. */
export async function storedPauses(db: Database, clock: Clock): Promise<HostBudget> {
  const query = "SELECT name, value FROM memos WHERE run_id = 0 AND name LIKE 'pause:%' AND expires_at > ?";
  const rows = await db.all<{ name: string; value: string }>(query, [Math.floor(clock.now())]);
  const pauses = new Map<string, Refusal>(
    rows.map(({ name, value }) => [name.slice('pause:'.length), JSON.parse(value)]),
  );
  let writing: Promise<unknown> = Promise.resolve();
  return {
    acquire(host) {
      const pause = pauses.get(host);
      return pause && pause.retryAt > clock.now() ? pause : PERMIT;
    },
    pause(host, until, reason) {
      const retryAt = Math.min(Math.ceil(until), 8e15);
      const upsert = `INSERT INTO memos (run_id, name, expires_at, value) VALUES (0, ?, ?, ?)
        ON CONFLICT (run_id, name) DO UPDATE SET expires_at = excluded.expires_at, value = excluded.value`;
      const params = [`pause:${host}`, retryAt, JSON.stringify({ retryAt, reason, paused: true })];
      // A store that cannot be written stops the run through its next commit.
      writing = writing.then(() => db.run(upsert, params)).catch(() => {});
    },
    close: async () => void (await writing),
  };
}
