import { defineItem, type Failure, type Response, request, stopSite, z } from 'spinneret';
import { PracticeSpider } from './_practice.js';

const Contact = defineItem({
  name: 'contact',
  key: ['site'],
  schema: z.object({ site: z.url(), email: z.email().nullable(), problem: z.string().nullable() }),
});

type Seed = { site: string };

/** Finds one address for each site, and then leaves that site alone. Take 5,000 sites from a file with urlsFrom(). */
export default class Contacts extends PracticeSpider {
  name = 'contacts';
  startUrls = [this.site].map((site) => request(site, this.search, { data: { site }, onError: this.unreachable }));
  items = [Contact];
  settings = { delay: '10ms', hostConcurrency: 1, scope: 'seed', maxPagesPerSite: 10, onHostDown: 'fail' };

  *search(response: Response, seed: Seed) {
    const email = response
      .css('a[href^="mailto:"]')
      .attr('href')
      ?.match(/^mailto:([^?]+)/)?.[1];
    if (email) {
      yield Contact({ ...seed, email });
      yield stopSite();
      return;
    }
    for (const link of response.links()) {
      const priority = /contact|about|impressum/i.test(link.url + link.text) ? 1 : 0;
      yield response.follow(link, this.search, { data: seed, priority });
    }
  }

  *unreachable(failure: Failure, seed: Seed) {
    yield Contact({ ...seed, problem: failure.message });
  }
}
