import type { Drop } from './outcome.js';

/** What the browser transport throws when a page tried to go where the crawl may not. The request ends as `drop`. */
export class RefusedNavigation extends Error {
  override name = 'RefusedNavigation';

  constructor(
    readonly drop: Drop,
    /** Where the page tried to go. Nothing was sent there. */
    readonly url: string,
  ) {
    super('The page tried to go where the crawl may not.');
  }
}
