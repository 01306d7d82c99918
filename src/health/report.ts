import { itemTotal, pendingOf } from '../core/progress.js';
import type { Counts, RunRecord, RunStatus } from '../core/records.js';
import { plural, printable } from '../core/text.js';
import { formatDuration } from '../core/units.js';
import type { Finding } from './checks.js';

const FIGURES = ['valid', 'rejected', 'duplicate', 'new', 'changed', 'unchanged', 'gone'] as const;

/** How a run went, over all its resumes. */
export interface Report {
  runId: number;
  spider: string;
  args: Record<string, string>;
  status: RunStatus;
  reason?: string;
  healthy: boolean;
  /** 0 healthy, 1 failed or unhealthy, 2 wrong usage, 130 interrupted. */
  exitCode: number;
  resumed?: boolean;
  durationMs: number;
  pages: number;
  failed: number;
  pending: number;
  items: Record<(typeof FIGURES)[number], number>;
  findings: Finding[];
  counts: Counts;
}

export function reportOf(run: RunRecord, findings: Finding[], now: number): Report {
  const { id: runId, spider, args, status, reason, healthy = false, counts } = run;
  return {
    ...{ runId, spider, args, status, reason, healthy },
    exitCode: status === 'interrupted' ? 130 : Number(!healthy),
    durationMs: now - run.startedAt,
    pages: counts.pages ?? 0,
    failed: counts.failed ?? 0,
    pending: pendingOf(counts),
    items: Object.fromEntries(FIGURES.map((figure) => [figure, itemTotal(counts, figure)])) as Report['items'],
    findings,
    counts,
  };
}

/** The closing report, for a terminal. */
export function reportText(report: Report): string {
  const { runId, spider, status, healthy, pages, failed, pending, items, findings } = report;
  return [
    `Run ${runId} of ${spider}: ${status}, ${healthy ? 'healthy' : 'unhealthy'}, in ${formatDuration(report.durationMs)}`,
    `  ${plural(pages, 'page')}, ${failed} failed, ${pending} pending`,
    `  Items: ${FIGURES.map((figure) => `${items[figure]} ${figure}`).join(', ')}`,
    ...findings.map(({ message }) => `  ${printable(message)}`),
  ].join('\n');
}
