import type { Subscription } from '../../storage/commit/items.js';
import { markGone } from '../../storage/gone.js';
import { saveProfile } from '../../storage/health.js';
import type { Sql } from '../../storage/sql.js';
import type { Store } from '../../storage/store.js';
import { LostOwnership, messageOf, UsageError } from '../core/errors.js';
import type { RunRecord, RunStatus } from '../core/records.js';
import type { Ending } from '../engine/engine.js';
import { profileOf } from '../health/baseline.js';
import { addGone } from '../health/figures.js';
import type { Report } from '../health/report.js';
import { queueAlerts } from './alerts/index.js';
import { isPartial, judge } from './health/judge.js';
import type { Plan } from './plan.js';

const STATUS: Record<Ending['how'], RunStatus> = {
  drained: 'finished',
  stopped: 'finished',
  paused: 'paused',
  interrupted: 'interrupted',
  stalled: 'stalled',
  failed: 'stalled',
};

/** Judges a run whose work has ended, marks what is gone, and stores its status and its report. Once for a run, not for a shard. */
export async function conclude(
  plan: Plan,
  store: Store,
  runId: number,
  ending: Ending,
  subscriptions: readonly Subscription[] = [],
  /** Runs first in the transaction, and throws if the run is no longer this caller's to conclude. */
  fence?: (tx: Sql) => Promise<void>,
): Promise<Report> {
  const now = plan.clock.now();
  const status = STATUS[ending.how];
  const reason = ending.how === 'failed' ? plan.secrets.redact(messageOf(ending.error)) : ending.reason;
  const run: RunRecord = { ...((await store.runs.get(runId)) as RunRecord), status, reason };
  const report = await judge(plan, store, run, ending, now);
  const { healthy } = report;
  const partial = isPartial(plan, ending);
  // A list page that was lost or blocked, or a callback that threw, may hide items that are still there.
  const lossy = ['dead', 'failed.blocked', 'callbacks.threw'].some((name) => run.counts[name]);
  const complete = ending.how === 'drained' && !partial && !lossy;
  report.complete = complete;
  if (ending.error instanceof UsageError) report.exitCode = 2;
  if (ending.error instanceof LostOwnership) return report;
  try {
    await store.db.transaction(async (tx) => {
      await fence?.(tx);
      if (healthy && complete && run.kind === 'crawl') {
        const gone = await markGone(tx, run, subscriptions, now);
        addGone(report, gone);
      }
      if (status === 'finished' && run.kind === 'crawl') await saveProfile(tx, runId, partial, profileOf(report));
      await store.runs.end(tx, runId, { status, reason, healthy, complete, report, now });
      await queueAlerts(tx, plan, { ...run, healthy, complete }, report);
    });
  } catch (error) {
    // On a full disk this fails too, and the first error is the one to tell. The run stays resumable.
    if (ending.how !== 'failed') throw error;
  }
  return report;
}
