import { Spider, z } from 'spinneret';
import { PRACTICE_URL, usePracticeSite } from 'spinneret/practice';

/** The base of the examples. It starts the practice site, unless `url=` names one that is running. */
export abstract class PracticeSpider extends Spider.withArgs(z.object({ url: z.url().optional() })) {
  /** The practice site's address, with no slash at its end. */
  site = new URL(this.args.url ?? PRACTICE_URL).origin;
  /** The site is our own. Leave these out for anyone else's. */
  settings: Spider['settings'] = {
    delay: '10ms',
    hostConcurrency: 8,
    hosts: { [new URL(PRACTICE_URL).host]: { proxy: false } },
  };
  #started?: { close(): unknown };

  async setup() {
    if (this.site === PRACTICE_URL) this.#started = await usePracticeSite();
  }

  async teardown() {
    await this.#started?.close();
  }
}
