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
  signal: AbortSignal;
  log: Log;
  secret(name: string): string;
}

/** Receives committed items in batches, at least once. To have a batch offered again, throw. */
export interface Exporter {
  name: string;
  /** Which findings it is sent. The default is every item that a run sees: new, changed, unchanged and back. */
  changes?: readonly Delivery['change'][];
  /** The most items in a batch. The default is 100. */
  batchSize?: number;
  export(batch: Delivery[], context: ExporterContext): unknown;
}
