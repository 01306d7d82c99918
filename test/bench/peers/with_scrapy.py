"""Does a benchmark's job with Scrapy, keeping nothing but the rows: python with_scrapy.py JOB URL OUT"""
import sys

from scrapy import Request, Spider
from scrapy.crawler import CrawlerProcess
from scrapy.http import HtmlResponse
from scrapy.linkextractors import LinkExtractor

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
    links = LinkExtractor(allow=r"^http://127\.0\.0\.1")

    def parse(self, response):
        if not isinstance(response, HtmlResponse):
            yield dict(url=response.url)
            return
        yield dict(url=response.url, title=response.css("title::text").get())
        yield from (response.follow(link) for link in self.links.extract_links(response))


async def start(self):
    yield Request(url)


spider = {"shop": Shop, "docs": Docs}[job]
spider.start = start
limits = dict(CONCURRENT_REQUESTS=32, CONCURRENT_REQUESTS_PER_DOMAIN=32, DOWNLOAD_DELAY=0)
quiet = dict(LOG_LEVEL="ERROR", TELNETCONSOLE_ENABLED=False, REMOTE_CONTROL_ENABLED=False)
runner = CrawlerProcess({**limits, **quiet, "FEEDS": {out: {"format": "jsonlines"}}})
runner.crawl(spider)
runner.start()
