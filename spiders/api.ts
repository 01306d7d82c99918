import { defineItem, money, type Response, z } from 'spinneret';
import { PracticeSpider } from './_practice.js';

const Book = defineItem({
  name: 'book',
  key: ['sku'],
  schema: z.object({ sku: z.string().min(1), title: z.string().min(1), price: money(), stock: z.int() }),
});

type Listing = { books: { sku: string; title: string; price: number; currency: string; stock: number }[] };

/** Reads a JSON API page by page, until the flag in its body says that there are no more. */
export default class Api extends PracticeSpider {
  name = 'api';
  startUrls = [`${this.site}/api/books`];
  items = [Book];

  *parse(response: Response) {
    for (const { sku, title, price, currency, stock } of response.json<Listing>().books) {
      yield Book({ sku, title, price: { amount: price, currency }, stock });
    }
    // /api/cursor is paged by { cursor: 'nextCursor', param: 'cursor' }, and /api/linked by 'link'.
    yield* response.followNext({ more: 'hasNext', param: 'page' });
  }
}
