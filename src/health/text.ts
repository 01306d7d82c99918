import { plural, printable } from '../core/text.js';
import { formatDuration } from '../core/units.js';
import type { Report } from './report.js';

/** The closing report, for a terminal. */
export function reportText(report: Report): string {
  const { runId, spider, status, healthy, pages, failed, pending, items, findings } = report;
  return [
    `Run ${runId} of ${spider}: ${status}, ${healthy ? 'healthy' : 'unhealthy'}, in ${formatDuration(report.durationMs)}`,
    `  ${plural(pages, 'page')}, ${failed} failed, ${pending} pending`,
    `  Items: ${Object.entries(items)
      .map(([figure, count]) => `${count} ${figure}`)
      .join(', ')}`,
    ...findings.map(({ message }) => `  ${printable(message)}`),
  ].join('\n');
}
