import { defineItem, money, type Response, z } from 'spinneret';
import { PracticeSpider } from './_practice.js';

const Book = defineItem({
  name: 'book',
  key: ['url'],
  schema: z.object({ url: z.url(), title: z.string().min(1), price: money() }),
});

/** Walks the categories by link rules, so that only the books need a callback. */
export default class Rules extends PracticeSpider {
  name = 'rules';
  startUrls = [this.site];
  items = [Book];
  rules = [
    { allow: '/category/', within: '.categories, .pager', nofollow: true },
    { allow: /\/books\/[\w-]+$/, deny: '/members/', callback: this.book },
  ];

  *book(response: Response) {
    yield Book({ url: response.url, title: response.css('h1').text(), price: response.css('p.price_color').text() });
  }
}
