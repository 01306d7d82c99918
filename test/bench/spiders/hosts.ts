import { Spider } from 'spinneret';

// Pages of many loopback hosts, at the default pace of one request a second each.
export default class extends Spider {
  settings = { concurrency: 256 };

  *start() {
    const { port, hosts } = this.args;
    for (let host = 0; host < Number(hosts); host++) yield `http://127.1.${host >> 7}.${(host & 127) + 1}:${port}/`;
  }

  *parse(response) {
    yield { url: response.url };
    yield* response.followAll('a');
  }
}
