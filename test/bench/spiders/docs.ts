import { Spider } from 'spinneret';

export default class extends Spider {
  startUrls = [this.args.url];
  settings = { delay: 0, autoThrottle: false, hostConcurrency: 32 };

  *parse(response) {
    yield { url: response.url, title: response.css('title').text() };
    yield* response.followAll(response.links());
  }
}
