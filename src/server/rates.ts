import type { RunRecord } from '../core/records.js';

const WINDOW = 15_000;
const SHORTEST = 900;

/** The present pace of the runs that someone is watching, from their counts each time that a page asks. */
export class Rates {
  #samples: { runId: number; at: number; pages: number }[] = [];

  /** Pages a second over the last few seconds. It is unknown at the first look. */
  note({ id, counts: { pages = 0 } }: RunRecord, now: number): number | undefined {
    this.#samples = [...this.#samples.filter(({ at }) => now - at <= WINDOW), { runId: id, at: now, pages }];
    const oldest = this.#samples.find(({ runId, at }) => runId === id && now - at >= SHORTEST);
    return oldest && (1000 * (pages - oldest.pages)) / (now - oldest.at);
  }
}
