import { canonicalJson } from '../src/core/json.js';
import type { RunIdentity } from '../src/core/records.js';
import { type Subscription, writeDeliveries } from './commit/items.js';
import { type ItemRow, itemOf } from './results.js';
import { paged, type Sql } from './sql.js';

/**
 * Marks as gone the items that a run with the same arguments saw last, and that this complete, healthy run did not.
 * An item is spared if its page was there but failed or gave a reject, or if this run had limits, such as
 * `-s maxDepth=1`, that the run which saw it had not. Resolves to the count for each type.
 */
export async function markGone(
  tx: Sql,
  run: RunIdentity,
  subscriptions: readonly Subscription[],
  now: number,
): Promise<Record<string, number>> {
  await tx.run(
    `INSERT INTO sightings (run_id, item_id, type, change, hash, previous_hash, source_url, fetched_at, snapshot_id)
     SELECT ?, i.id, i.type, 'gone', i.hash, i.hash, i.source_url, ?, i.snapshot_id FROM items i
     WHERE i.tenant = ? AND i.spider = ? AND i.gone_run IS NULL AND i.last_run <> ?
       AND i.last_run IN (SELECT id FROM runs WHERE tenant = ? AND spider = ? AND args = ?)
       AND NOT EXISTS (
         SELECT 1 FROM watch_marks m LEFT JOIN watch_marks o ON o.tenant = m.tenant AND o.name = 'shaping:' || i.last_run
         WHERE m.tenant = i.tenant AND m.name = ? AND m.mark <> coalesce(o.mark, ''))
       AND NOT EXISTS (SELECT 1 FROM sightings s WHERE s.item_id = i.id AND s.run_id = ?)
       AND i.source_url NOT IN (
         SELECT url FROM rejects WHERE run_id = ?
         UNION SELECT url FROM failures WHERE run_id = ? AND layer <> 'drop' AND coalesce(status, 0) NOT IN (404, 410))
     ORDER BY i.seq`,
    [
      run.id,
      now,
      run.tenant,
      run.spider,
      run.id,
      run.tenant,
      run.spider,
      canonicalJson(run.args),
      `shaping:${run.id}`,
      run.id,
      run.id,
      run.id,
    ],
  );
  const GONE = "FROM sightings WHERE run_id = ? AND change = 'gone'";
  await tx.run(`UPDATE items SET gone_run = ? WHERE id IN (SELECT item_id ${GONE})`, [run.id, run.id]);
  const batches = paged<ItemRow>((last) =>
    tx.all(
      `SELECT s.id AS seq, i.id, i.type, i.key, d.data, i.source_url, i.fetched_at, i.snapshot_id, i.lineage
       FROM sightings s JOIN items i ON i.id = s.item_id JOIN item_data d ON d.hash = i.hash
       WHERE s.run_id = ? AND s.change = 'gone' AND s.id > ? ORDER BY s.id LIMIT 1000`,
      [run.id, last?.seq ?? 0],
    ),
  );
  if (subscriptions.some(({ changes }) => changes.includes('gone'))) {
    for await (const rows of batches) {
      await writeDeliveries(
        { tx, run, now, subscriptions },
        rows.map((row) => ({ item: itemOf(row), change: 'gone' })),
      );
    }
  }
  const counts = await tx.all<{ type: string; count: number }>(`SELECT type, count(*) AS count ${GONE} GROUP BY type`, [
    run.id,
  ]);
  return Object.fromEntries(counts.map(({ type, count }) => [type, count]));
}
