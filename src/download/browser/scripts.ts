// What runs inside pages. It is text because a bundler may add names to a function that a page does not have.

/** A page that has just loaded, or been acted on, gets this long for its timers to fire. */
export const TIMER_GRACE = 1000;
const DOWNLOAD_START = 10_000;
const SHORT_TIMER = 500;
/** A timer set by a timer this many times over is a clock or an animation. */
const LONGEST_CHAIN = 3;

/** Keeps count of a page's short timers, so that one without any is read at once and none is read too early. */
export const WATCH_TIMERS = `(() => {
  const { setTimeout: set, clearTimeout: clear, requestAnimationFrame: frame } = window;
  const pending = new Set();
  let depth = 0;
  window.setTimeout = function setTimeout(action, ms, ...args) {
    if (typeof action !== 'function' || ms > ${SHORT_TIMER}) return set(action, ms, ...args);
    const own = depth + 1;
    const id = set(() => {
      pending.delete(id);
      depth = own;
      try { action.apply(window, args); } finally { depth = 0; }
    }, ms);
    if (own <= ${LONGEST_CHAIN}) pending.add(id);
    return id;
  };
  window.clearTimeout = function clearTimeout(id) { pending.delete(id); clear(id); };
  // DevTools hears of a download link only once its request is made. The visit then ends with the file.
  let download;
  window.navigation?.addEventListener('navigate', ({ downloadRequest, destination }) => {
    if (downloadRequest !== null && destination.url.startsWith('http')) download = pause(${DOWNLOAD_START});
  });
  const pause = (ms) => new Promise((done) => set(done, ms));
  const painted = () => new Promise((done) => { frame(() => set(done)); set(done, 250); });
  Object.defineProperty(window, Symbol.for('spinneret.idle'), {
    async value(grace) {
      const end = performance.now() + grace;
      do {
        while (pending.size && performance.now() < end) await pause(10);
        await painted();
      } while (pending.size && performance.now() < end);
      await download;
    },
  });
})()`;

/** Resolves once the short timers have fired, or `grace` has passed, and a frame has been drawn. */
export const idle = (grace: number): string => `window[Symbol.for('spinneret.idle')]?.(${grace})`;

/** Whether the document has a match. It throws for a selector that only Playwright knows. */
export const hasMatch = (selector: string): string => `document.querySelector(${JSON.stringify(selector)}) !== null`;

/** The document's URL and markup. Markup longer than `limit` stays in the page. */
export const readDocument = (limit: number): string => `(() => {
  const doctype = document.doctype ? new XMLSerializer().serializeToString(document.doctype) : '';
  const html = doctype + (document.documentElement?.outerHTML ?? '');
  return { url: location.href, html: html.length > ${limit} ? null : html };
})()`;

/** Gives a measure of how much the page holds, and scrolls to its bottom. */
export const SCROLL_DOWN = `(async () => {
  const root = document.scrollingElement ?? document.documentElement;
  const extent = root.scrollHeight + ':' + document.getElementsByTagName('*').length;
  // From a screen above, since a page that is at its bottom already would notice nothing.
  for (const top of [root.scrollHeight - 2 * innerHeight, root.scrollHeight]) {
    scrollTo({ top, behavior: 'instant' });
    await ${idle(0)};
    await ${idle(0)};
  }
  return extent;
})()`;
