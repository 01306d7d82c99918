import type { HostBudget } from '../core/budget.js';

/** Limits the requests in flight over several engines. First come, first served. */
export class Gate {
  active = 0;
  readonly #waiting: (() => void)[] = [];

  constructor(private readonly size: number) {}

  /** A budget whose permits each hold a place here as well. The place comes first, so that no permit waits unused. */
  around(budget: HostBudget): HostBudget {
    return {
      ...budget,
      acquire: async (host, limits) => {
        await this.#enter();
        const answer = await budget.acquire(host, limits);
        if ('retryAt' in answer) {
          this.#leave();
          return answer;
        }
        let released = false;
        const release = (): void => {
          if (released) return;
          released = true;
          answer.release();
          this.#leave();
        };
        return { ...answer, release };
      },
    };
  }

  async #enter(): Promise<void> {
    if (this.active < this.size) this.active++;
    else await new Promise<void>((resolve) => this.#waiting.push(resolve));
  }

  #leave(): void {
    const next = this.#waiting.shift();
    if (next) next();
    else this.active--;
  }
}
