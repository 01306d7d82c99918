// The spider whose stores are kept in this folder. It must not change, as it stands for one that users have written.
import { defineItem, money, Spider, z } from 'spinneret';

const Ware = defineItem({
  name: 'ware',
  key: ['code'],
  schema: z.object({ code: z.string(), price: money(), shelf: z.string() }),
});

export default class Kept extends Spider {
  name = 'kept';
  startUrls = [this.args.url];
  items = [Ware];
  settings = { delay: 0, hostConcurrency: 1, retries: 1, retryBase: '1ms', autoThrottle: false };

  *parse(response) {
    yield* response.followAll('a', this.ware, { data: { shelf: '书架' } });
  }

  ware(response, data) {
    return Ware({ code: response.css('h1').text(), price: response.css('p').text(), ...data });
  }
}
