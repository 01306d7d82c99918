import type { Clock } from '../core/clock.js';
import { formatDuration } from '../core/units.js';

/** User code took longer than the setting `callbackTimeout`. */
export class CallbackTimeout extends Error {
  override name = 'CallbackTimeout';
}

/**
 * Gives up on pipelines that never answer, so that a run always ends. One may rightly queue behind others or wait for
 * a slow download, so the time runs only while no pipeline answers and no `context.fetch` is under way.
 */
export class StallWatch {
  readonly #waiting = new Set<() => void>();
  #fetches = 0;
  #cancel?: () => void;

  constructor(
    private readonly clock: Clock,
    private readonly limit: number,
    private readonly signal: AbortSignal,
  ) {
    signal.addEventListener('abort', () => this.#restart());
  }

  answerOf<T>(pipeline: string, answer: Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      const giveUp = (): void => {
        const limit = formatDuration(this.limit);
        reject(new CallbackTimeout(`The pipeline "${pipeline}" gave no answer within callbackTimeout (${limit}).`));
      };
      if (this.#waiting.add(giveUp).size === 1) this.#restart();
      void answer.then(resolve, reject).then(() => this.#waiting.delete(giveUp) && this.#restart());
    });
  }

  async during<T>(fetch: Promise<T>): Promise<T> {
    this.#fetches++;
    this.#restart();
    try {
      return await fetch;
    } finally {
      this.#fetches--;
      this.#restart();
    }
  }

  #restart(): void {
    this.#cancel?.();
    if (this.#waiting.size === 0 || this.#fetches > 0 || this.signal.aborted) return;
    this.#cancel = this.clock.after(this.limit, () => {
      for (const giveUp of this.#waiting) giveUp();
      this.#waiting.clear();
    });
  }
}
