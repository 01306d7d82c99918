import { defineItem, money, type Response, Spider, z } from 'spinneret';

const Book = defineItem({
  name: 'book',
  key: ['url'],
  schema: z.object({ url: z.url(), title: z.string().min(1), price: money(), category: z.string() }),
});

export default class Books extends Spider {
  name = 'books';
  startUrls = ['https://books.toscrape.com/'];
  allowedDomains = ['books.toscrape.com'];
  items = [Book];
  settings = { delay: '500ms' };

  *parse(response: Response) {
    yield* response.followAll('article h3 a', this.book, { data: { category: 'all' } });
    yield* response.followAll('li.next a');
  }

  *book(response: Response, data: { category: string }) {
    const price = response.css(['p.price_color', '[itemprop=price]']).text(); // ordered fallbacks
    yield Book({ url: response.url, title: response.css('h1').text(), price, ...data });
  }
}
