import type { Clock } from '../../core/clock.js';

/** A time limit that is cheap to put off: the timer is set again only when it fires early. */
export class Deadline {
  private at = Number.POSITIVE_INFINITY;
  private cancel: (() => void) | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly expire: () => void,
  ) {}

  set(at: number): void {
    const sooner = at < this.at;
    this.at = at;
    if (sooner) this.arm();
  }

  clear(): void {
    this.at = Number.POSITIVE_INFINITY;
    this.cancel?.();
  }

  private arm(): void {
    this.cancel?.();
    // After a callback has hogged the thread, timers run before the bytes that arrived in time are read.
    this.cancel = this.clock.after(Math.max(0, this.at - this.clock.now()), () => setImmediate(() => this.check()));
  }

  private check(): void {
    if (this.clock.now() >= this.at) this.expire();
    else if (Number.isFinite(this.at)) this.arm();
  }
}
