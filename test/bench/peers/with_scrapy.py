"""Does a benchmark's job with Scrapy, keeping nothing but the rows: python with_scrapy.py JOB URL OUT"""
import sys
from urllib.parse import urldefrag

from scrapy import Request, Spider
from scrapy.crawler import CrawlerProcess
from scrapy.http import HtmlResponse

job, url, out = sys.argv[1:]


class Shop(Spider):
    name = "shop"

    def parse(self, response):
        yield from response.follow_all(css="a.shelf")
        yield from response.follow_all(css="a.ware", callback=self.ware)

    def ware(self, response):
        first = lambda selector: response.css(selector).get()
        yield dict(
            code=first("#ware::attr(data-code)"),
            name=first("h1::text"),
            cost=first("span.cost::text")[1:],
            left=int(first("span.left::text").split()[0]),
            story=" ".join(response.css("#story p::text").getall()),
        )
        yield from response.follow_all(css="a.ware", callback=self.ware)


class Docs(Spider):
    name = "docs"
    allowed_domains = ["127.0.0.1"]

    def parse(self, response):
        if not isinstance(response, HtmlResponse):
            yield dict(url=response.url)
            return
        yield dict(url=response.url, title=response.css("title::text").get())
        # A set, since a Request for each of many links to one page would cost Scrapy more than it need.
        targets = {response.urljoin(href) for href in {urldefrag(href).url for href in response.xpath("//a/@href").getall()}}
        yield from (Request(target) for target in targets if target.startswith("http"))


async def start(self):
    yield Request(url)


spider = {"shop": Shop, "docs": Docs}[job]
spider.start = start
limits = dict(CONCURRENT_REQUESTS=32, CONCURRENT_REQUESTS_PER_DOMAIN=32, DOWNLOAD_DELAY=0)
quiet = dict(LOG_LEVEL="ERROR", TELNETCONSOLE_ENABLED=False, REMOTE_CONTROL_ENABLED=False)
runner = CrawlerProcess({**limits, **quiet, "FEEDS": {out: {"format": "jsonlines"}}})
runner.crawl(spider)
runner.start()
