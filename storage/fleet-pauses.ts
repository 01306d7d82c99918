import type { HostBudget, Permit, Refusal } from '../src/core/budget.js';
import type { Clock } from '../src/core/clock.js';
import type { Database } from './sql.js';

const PERMIT: Permit = { sent() {}, release() {} };

/** A budget of pauses alone. They are kept in the database too, because Redis may come back empty. */
export async function storedPauses(db: Database, clock: Clock): Promise<HostBudget> {
  const rows = await db.all<{ name: string; retryAt: number; reason: string }>(
    'SELECT name, paused_until AS "retryAt", pause_reason AS reason FROM hosts WHERE paused_until > ?',
    [Math.floor(clock.now())],
  );
  const pauses = new Map<string, Refusal>(rows.map(({ name, ...pause }) => [name, { ...pause, paused: true }]));
  let writing: Promise<unknown> = Promise.resolve();
  return {
    acquire(host) {
      const pause = pauses.get(host);
      return pause && pause.retryAt > clock.now() ? pause : PERMIT;
    },
    pause(host, until, reason) {
      const upsert = `INSERT INTO hosts (name, paused_until, pause_reason) VALUES (?, ?, ?) ON CONFLICT (name) DO UPDATE
        SET paused_until = excluded.paused_until, pause_reason = excluded.pause_reason
        WHERE excluded.paused_until > hosts.paused_until`;
      // A store that cannot be written stops the run through its next commit.
      writing = writing.then(() => db.run(upsert, [host, Math.min(Math.ceil(until), 8e15), reason])).catch(() => {});
    },
    close: async () => void (await writing),
  };
}
