import { defineItem, integer, money, type Response, z } from 'spinneret';
import { PracticeSpider } from './_practice.js';

const Book = defineItem({
  name: 'book',
  key: ['sku'],
  schema: z.object({
    sku: z.string().min(1),
    title: z.string().min(1),
    price: money(),
    stock: integer(),
    category: z.string().min(1),
    description: z.string().min(1),
  }),
});

/** Crawls the bookshop that ships with Spinneret. It needs no network and no browser. */
export default class Demo extends PracticeSpider {
  name = 'demo';
  startUrls = [this.site];
  items = [Book];

  *parse(response: Response) {
    yield* response.followAll('article h3 a', this.book);
    yield* response.followAll('li.next a');
  }

  *book(response: Response) {
    yield Book({
      sku: response.css('.sku').text(),
      title: response.css('h1').text(),
      price: response.css('p.price_color').text(),
      stock: response.css('.stock').text()?.replace('Out of stock', '0').match(/\d+/)?.[0],
      category: response.css('.category').text(),
      description: response.css('#description').text(),
    });
  }
}
