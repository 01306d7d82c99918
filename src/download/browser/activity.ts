import { FetchError } from '../../core/errors.js';
import { idle, TIMER_GRACE } from './scripts.js';
import type { Visit } from './visit.js';

/** The requests that can change a DOM. Streams and beacons are left out, since they need never end. */
const AWAITED = new Set(['XHR', 'Fetch', 'Script']);
const MOST_NAVIGATIONS = 20;

/** Follows what a page is busy with, so that it is read as soon as it is done. */
export class Activity {
  /** Rises whenever the main frame sets out for, or gets, another document. */
  private moves = 0;
  private requestsSeen = 0;
  private readonly requests = new Set<string>();
  /** The request for the main frame's next document. */
  private travelling?: string;
  private parsing = false;
  private loading = false;
  private refreshing = false;
  private navigationsLeft = Number.POSITIVE_INFINITY;
  private wake = new Set<() => void>();

  constructor(private readonly visit: Visit) {
    const inMainFrame =
      <Event extends { frameId: string }>(change: (event: Event) => void) =>
      (event: Event) => {
        if (event.frameId === visit.tab.frameId) change(event);
        this.changed();
      };
    const finished = ({ requestId }: { requestId: string }): void => {
      this.requests.delete(requestId);
      if (this.travelling === requestId) this.travelling = undefined;
      this.changed();
    };
    visit.on('Network.requestWillBeSent', ({ requestId, type, frameId, loaderId }) => {
      // A worker's script, which has no loader, is reported finished to the worker alone.
      if (!AWAITED.has(type ?? '') || frameId !== visit.tab.frameId || !loaderId) return;
      this.requests.add(requestId);
      this.requestsSeen++;
    });
    visit.on('Network.responseReceived', (event) => event.response.mimeType === 'text/event-stream' && finished(event));
    visit.on('Network.loadingFinished', finished);
    visit.on('Network.loadingFailed', finished);
    visit.on('Page.frameNavigated', ({ frame }) => {
      if (frame.id !== visit.tab.frameId) return;
      this.moves++;
      this.requests.clear();
      if (this.travelling === frame.loaderId) this.travelling = undefined;
      this.refreshing = false;
      this.parsing = true;
    });
    visit.on('Page.domContentEventFired', () => {
      this.parsing = false;
      this.changed();
    });
    visit.on(
      'Page.frameStartedLoading',
      inMainFrame(() => {
        this.loading = true;
      }),
    );
    visit.on(
      'Page.frameStoppedLoading',
      inMainFrame(() => {
        this.loading = this.parsing = false;
      }),
    );
    visit.on(
      'Page.frameScheduledNavigation',
      inMainFrame(({ delay }) => {
        this.refreshing = delay * 1000 <= TIMER_GRACE;
      }),
    );
    visit.on(
      'Page.frameClearedScheduledNavigation',
      inMainFrame(() => {
        this.refreshing = false;
      }),
    );
    visit.on(
      'Page.frameRequestedNavigation',
      inMainFrame(() => this.moves++),
    );
    visit.signal.addEventListener('abort', () => this.changed());
  }

  /** Notes that the main frame asks for a document. */
  setOut(requestId: string): void {
    if (this.navigationsLeft-- <= 0)
      throw new FetchError('render', `The page navigated more than ${MOST_NAVIGATIONS} times by itself.`);
    this.moves++;
    this.travelling = requestId;
  }

  /** Waits until the page has loaded, its data has come and its short timers have fired, or for `browser.settle`. */
  settle(): Promise<void> {
    return this.inOneDocument(async () => {}, false);
  }

  /** Runs `read` on a settled document, and again if the page set out for another meanwhile. */
  async inOneDocument<Result>(read: () => Promise<Result>, settled = true): Promise<Result> {
    this.navigationsLeft = MOST_NAVIGATIONS;
    for (let isSettled = settled; ; isSettled = false) {
      await this.until(() => !this.travelling && !this.parsing);
      const { moves } = this;
      try {
        if (!isSettled) await this.quiet();
        if (this.moves !== moves) continue;
        const result = await read();
        if (this.moves !== moves) continue;
        this.navigationsLeft = Number.POSITIVE_INFINITY;
        return result;
      } catch (error) {
        // A document's end can be reported before its successor's start: one more round trip brings that in.
        await this.evaluate('0').catch(() => {});
        if (this.moves === moves) throw error;
      }
    }
  }

  async evaluate<Value>(expression: string): Promise<Value> {
    const options = { expression, awaitPromise: true, returnByValue: true };
    const { result, exceptionDetails } = await this.visit.tab.cdp.send('Runtime.evaluate', options);
    if (exceptionDetails) throw new Error(exceptionDetails.exception?.description ?? exceptionDetails.text);
    return result.value;
  }

  private async quiet(): Promise<void> {
    const { clock, settings } = this.visit.options;
    const graceEnds = clock.now() + Math.min(TIMER_GRACE, settings.settle);
    const { moves } = this;
    let late = false;
    const cancel = clock.after(settings.settle, () => {
      late = true;
      this.changed();
    });
    const isOver = (): boolean => late || this.moves !== moves;
    const isBusy = (): boolean => this.loading || this.refreshing || this.requests.size > 0;
    try {
      let seen: number;
      do {
        await this.until(() => isOver() || !isBusy());
        if (isOver()) return;
        seen = this.requestsSeen;
        await this.evaluate(idle(graceEnds - clock.now()));
      } while (isBusy() || this.requestsSeen !== seen);
    } finally {
      cancel();
    }
  }

  private async until(condition: () => boolean): Promise<void> {
    for (;;) {
      this.visit.signal.throwIfAborted();
      if (condition()) return;
      await new Promise<void>((resolve) => this.wake.add(resolve));
    }
  }

  private changed(): void {
    for (const resolve of this.wake) resolve();
    this.wake.clear();
  }
}
