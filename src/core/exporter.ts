import { UsageError } from './errors.js';
import type { Log } from './log.js';
import type { Change } from './records.js';

/** One committed item, as an exporter receives it. */
export interface Delivery {
  /** The same each time that this item of this run is delivered. */
  idempotencyKey: string;
  spider: string;
  runId: number;
  type: string;
  /** The values of the key's fields. */
  key: unknown[];
  change: Exclude<Change, 'stale'>;
  item: Record<string, unknown>;
  sourceUrl: string;
  /** ISO 8601, in UTC. */
  fetchedAt: string;
  snapshotId: string | null;
}

export interface ExporterContext {
  /** Aborts when the batch has taken `exportTimeout`, or the crawl is stopped. */
  signal: AbortSignal;
  log: Log;
  secret(name: string): string;
  /** `text` with each `secret()` in it filled in. */
  reveal(text: string): string;
  /** Milliseconds since 1970. */
  now(): number;
}

/**
 * Receives committed items in batches, at least once. To have a batch offered again, throw. An
 * error's `retryAfter`, in milliseconds, sets the least wait.
 */
export interface Exporter {
  /** Undelivered items wait under this name, so it must stay the same from one crawl to the next. */
  name: string;
  /** Which findings it is sent. The default is every item that a run sees: new, changed, unchanged and back. */
  changes?: readonly Delivery['change'][];
  /** The most items in a batch. The default is 100. */
  batchSize?: number;
  /** Called before anything is fetched. Throw if, say, a secret is missing. */
  check?(context: Pick<ExporterContext, 'secret' | 'reveal'>): void;
  export(batch: Delivery[], context: ExporterContext): unknown;
}

const CHANGES: readonly string[] = ['new', 'changed', 'unchanged', 'back', 'gone'];

/** Throws unless each is an exporter, with a name of its own. */
export function checkExporters(exporters: readonly Exporter[]): void {
  const names = new Set<string>();
  for (const exporter of exporters) {
    if (typeof exporter?.name !== 'string' || !exporter.name || typeof exporter.export !== 'function') {
      throw new UsageError('An exporter is an object such as { name, export(batch) {} }, or webhook({ url }).');
    }
    const { name, batchSize = 1, changes } = exporter;
    if (names.has(name)) throw new UsageError(`Two exporters are named "${name}". Give each a name of its own.`);
    names.add(name);
    if (!Number.isInteger(batchSize) || batchSize < 1 || batchSize > 10_000) {
      throw new UsageError(`The batchSize of the exporter "${name}" must be a whole number from 1 to 10,000.`);
    }
    if (changes !== undefined && !(Array.isArray(changes) && changes[0] && changes.every((c) => CHANGES.includes(c)))) {
      throw new UsageError(`The changes of the exporter "${name}" must list one or more of ${CHANGES.join(', ')}.`);
    }
  }
}
