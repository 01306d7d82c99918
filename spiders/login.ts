import { defineItem, money, type Response, request, secret, z } from 'spinneret';
import { PracticeSpider } from './_practice.js';

const Offer = defineItem({
  name: 'offer',
  key: ['sku'],
  schema: z.object({ sku: z.string().min(1), title: z.string().min(1), price: money() }),
});

/**
 * Logs in and collects the members' prices. It needs the practice site's password in the environment:
 * PRACTICE_PASSWORD=open-sesame npm run crawl login
 */
export default class Login extends PracticeSpider {
  name = 'login';
  startUrls = [`${this.site}/members`];
  items = [Offer];

  *login() {
    this.log.info('Logging in with the secret PRACTICE_PASSWORD. See the top of spiders/login.ts for its value.');
    yield request(`${this.site}/login`, this.signIn);
  }

  *signIn(response: Response) {
    const form = { username: 'reader', password: secret('PRACTICE_PASSWORD') };
    yield response.submit('form#login', undefined, { form });
  }

  isLoggedOut(response: Response) {
    return response.css('form#login').length > 0;
  }

  *parse(response: Response) {
    yield* response.followAll('article h3 a', this.offer);
    yield* response.followAll('li.next a');
  }

  *offer(response: Response) {
    const price = response.css('.member_price').text();
    yield Offer({ sku: response.css('.sku').text(), title: response.css('h1').text(), price });
  }
}
