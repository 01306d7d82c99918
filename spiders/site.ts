import { defineItem, type Response, Spider, z } from 'spinneret';

const Page = defineItem({
  name: 'page',
  key: ['url'],
  schema: z.object({ url: z.url(), status: z.int(), title: z.string().nullable(), links: z.array(z.string()) }),
});

const NOT_A_PAGE = /\.(png|jpe?g|gif|svg|webp|ico|css|js|pdf|zip|gz|bz2|xz|tar|mp[34]|woff2?)$/i;

const withoutFragment = (url: string) => url.split('#', 1)[0] ?? url;

/** Records the status, title and links of each page of a site: npm run crawl site url=https://example.com/ */
export default class Site extends Spider.withArgs(z.object({ url: z.url() })) {
  name = 'site';
  startUrls = [this.args.url];
  items = [Page];

  *parse(response: Response) {
    if (response.status < 400 && response.headers['content-type']?.includes('html') === false) return;
    const links = [...new Set(response.links().map(({ url }) => withoutFragment(url)))];
    const { url, status } = response;
    yield Page({ url: withoutFragment(url), status, title: response.css('title').text(), links });
    if (status >= 400) return;
    const pages = links.filter((link) => !NOT_A_PAGE.test(link));
    yield* response.followAll(pages, this.parse, { allowStatus: [404, 410] });
  }
}
