import { defineItem, money, type Response, sitemap, z } from 'spinneret';
import { PracticeSpider } from './_practice.js';

const Book = defineItem({
  name: 'book',
  key: ['sku'],
  schema: z.object({ sku: z.string().min(1), title: z.string().min(1), price: money() }),
});

/** Finds the books through robots.txt and its sitemaps. A second run fetches only those whose lastmod has moved. */
export default class Sitemap extends PracticeSpider {
  name = 'sitemap';
  startUrls = [sitemap(this.site, this.book, { allow: '/books/' })];
  items = [Book];

  *book(response: Response) {
    const price = response.css('p.price_color').text();
    yield Book({ sku: response.css('.sku').text(), title: response.css('h1').text(), price });
  }
}
