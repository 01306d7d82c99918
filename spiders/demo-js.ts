import { defineItem, integer, money, type Response, z } from 'spinneret';
import { PracticeSpider } from './_practice.js';

const Listing = defineItem({
  name: 'listing',
  key: ['shelf', 'id'],
  schema: z.object({ shelf: z.string().min(1), id: integer(), title: z.string().min(1), price: money() }),
});

/** Reads three shelves of the practice site. Only the two that scripts build are loaded in Chromium. */
export default class DemoJs extends PracticeSpider {
  name = 'demo-js';
  startUrls = [this.site];
  items = [Listing];

  *parse(response: Response) {
    yield* this.shelf(response);
    yield response.follow('/js', this.shelf, { render: { waitFor: 'article' } });
    yield response.follow('/js/scroll', this.shelf, { render: { steps: [{ scrollToEnd: true }] } });
  }

  *shelf(response: Response) {
    const shelf = new URL(response.url).pathname;
    for (const card of response.css('article.product_pod')) {
      yield Listing({
        shelf,
        id: card.attr('data-id'),
        title: card.css('h3 a').text(),
        price: card.css('.price_color').text(),
      });
    }
  }
}
