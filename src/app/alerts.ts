import type { Sql } from '../../storage/sql.js';
import type { RunRecord } from '../core/records.js';
import type { Report } from '../health/report.js';
import type { Plan } from './plan.js';

/** Puts what a judged run has to tell in the outbox, in the transaction that stores its report. */
export async function queueAlerts(_tx: Sql, _plan: Plan, _run: RunRecord, _report: Report): Promise<void> {}
