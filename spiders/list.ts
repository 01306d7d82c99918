import { fileURLToPath } from 'node:url';
import { defineItem, integer, type Response, request, urlsFrom, z } from 'spinneret';
import { PRACTICE_URL } from 'spinneret/practice';
import { PracticeSpider } from './_practice.js';

const Shelf = defineItem({
  name: 'shelf',
  key: ['name'],
  schema: z.object({ name: z.string().min(1), books: integer() }),
});

/** Starts from the URLs in list.csv, and carries a column of each row to its callback. */
export default class List extends PracticeSpider {
  name = 'list';
  items = [Shelf];

  async *start() {
    for await (const { url, row } of urlsFrom(fileURLToPath(new URL('list.csv', import.meta.url)))) {
      yield request(url.replace(PRACTICE_URL, this.site), this.shelf, { data: { name: row.shelf ?? url } });
    }
  }

  *shelf(response: Response, { name }: { name: string }) {
    yield Shelf({ name, books: response.css('.count').text()?.split(' ')[0] });
  }
}
