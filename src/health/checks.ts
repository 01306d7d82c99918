import { itemTotal, pendingOf } from '../core/progress.js';
import type { RunRecord } from '../core/records.js';
import type { Spider } from '../core/spider.js';
import { plural } from '../core/text.js';
import type { Finding } from './finding.js';

export type { Finding };

/** Judges a run that has stopped. `stuck` lists the origins whose requests could not be sent. */
export function check(run: RunRecord, spider: Spider, stuck: readonly { origin: string; reason: string }[]): Finding[] {
  const { counts, status, reason } = run;
  const failure = (check: string, message: string): Finding => ({ check, severity: 'failure', message });
  if (status === 'stalled') {
    if (reason) return [failure('error', reason)];
    const hosts = stuck.slice(0, 5).map(({ origin, reason }) => `${origin}: ${reason}`);
    return [
      failure(
        'stalled',
        `${plural(pendingOf(counts), 'request')} could not be sent, and stay pending. ${hosts.join('; ')}.`,
      ),
    ];
  }
  if (status !== 'finished') return [];
  if (!counts.pages && !counts.sitemaps) return [failure('nothing-fetched', 'No page could be fetched.')];
  if (spider.items.length > 0 && itemTotal(counts, 'valid') === 0) {
    return [failure('no-items', 'The spider declares items, but the run stored none.')];
  }
  return [];
}
