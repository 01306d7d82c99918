import { defineItem, file, type Response, z } from 'spinneret';
import { PracticeSpider } from './_practice.js';

const Cover = defineItem({
  name: 'cover',
  key: ['url'],
  schema: z.object({ url: z.url(), title: z.string().min(1), image: file() }),
});

/** Downloads the covers of the travel books into data/files. A second run downloads only those that changed. */
export default class Covers extends PracticeSpider {
  name = 'covers';
  startUrls = [`${this.site}/category/travel`];
  items = [Cover];

  *parse(response: Response) {
    for (const book of response.css('article')) {
      const link = book.css('h3 a');
      yield Cover({ url: response.resolve(link.attr('href')), title: link.text(), image: book.css('img').attr('src') });
    }
    yield* response.followAll('li.next a');
  }
}
