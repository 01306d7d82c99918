import type { CheerioAPI } from 'cheerio';
import type { AnyNode } from 'domhandler';
import type { z } from 'zod';
import type { FollowTarget, Selection, Selectors } from '../core/page.js';
import { draft, type Request, type RequestDraft } from '../core/request.js';
import type { Fetched, MakeResponse, Response } from '../core/response.js';
import { cheerio } from './libraries.js';

class Matches implements Selection {
  constructor(
    readonly $: CheerioAPI,
    readonly nodes: AnyNode[],
  ) {}
  get length() {
    return this.nodes.length;
  }
  *[Symbol.iterator]() {
    for (const node of this.nodes) yield new Matches(this.$, [node]);
  }
  text() {
    return this.texts()[0];
  }
  texts() {
    return this.nodes.map((node) => this.$(node).text().replace(/\s+/g, ' ').trim());
  }
  attr(name: string) {
    return this.attrs(name)[0];
  }
  attrs(name: string) {
    return this.nodes.flatMap((node) => this.$(node).attr(name) ?? []);
  }
  html() {
    return this.nodes[0] && this.$.html(this.nodes[0]);
  }
  css(selectors: Selectors): Matches {
    const lists = [selectors].flat().map((selector) => this.$(this.nodes).find(selector).toArray());
    return new Matches(this.$, lists.find((list) => list.length > 0) ?? []);
  }
  xpath(): Selection {
    throw new Error('XPath is not built yet');
  }
}

class PageResponse implements Response {
  readonly type = 'response';
  readonly encoding = 'utf-8';
  readonly fetchedAt: Date;
  #$: CheerioAPI | undefined;
  constructor(
    readonly fetched: Fetched,
    readonly request: Request,
  ) {
    this.fetchedAt = fetched.fetchedAt ?? new Date();
  }
  get url() {
    return this.fetched.url;
  }
  get status() {
    return this.fetched.status;
  }
  get headers() {
    return this.fetched.headers;
  }
  get body() {
    return this.fetched.body;
  }
  get snapshotId() {
    return this.fetched.snapshotId;
  }
  get rendered() {
    return this.fetched.rendered === true;
  }
  get captured() {
    return this.fetched.captured ?? [];
  }
  get screenshot() {
    return this.fetched.screenshot;
  }
  get notModified() {
    return this.fetched.notModified === true;
  }
  get text() {
    return this.body.toString();
  }
  get $() {
    this.#$ ??= cheerio().load(this.text);
    return this.#$;
  }
  with(changes: Partial<Fetched>): Response {
    return new PageResponse({ ...this.fetched, ...changes }, this.request);
  }
  json<T>(schema?: z.ZodType<T>): T {
    return schema ? schema.parse(JSON.parse(this.text)) : JSON.parse(this.text);
  }
  resolve(url: string): string;
  resolve(url: string | undefined): string | undefined;
  resolve(url: string | undefined) {
    return url !== undefined && URL.canParse(url, this.url) ? new URL(url, this.url).href : url;
  }
  css(selectors: Selectors) {
    return new Matches(this.$, this.$.root().toArray()).css(selectors);
  }
  xpath() {
    return this.css('html').xpath();
  }
  links(within: Selectors = 'html') {
    return [...this.css(within).css('a[href], area[href]')]
      .map((a) => ({
        url: this.resolve(a.attr('href') ?? ''),
        text: a.text() ?? '',
        rel: a.attr('rel')?.toLowerCase().split(/\s+/) ?? [],
      }))
      .filter((link) => /^https?:/.test(link.url));
  }
  refreshUrl() {
    return this.resolve(/url=(.+)/i.exec(this.headers.refresh ?? '')?.[1]);
  }
  follow(target: FollowTarget, callback?: unknown, options?: object): RequestDraft {
    const href =
      target instanceof Matches
        ? target.attr('href')
        : typeof target === 'object' && target && 'url' in target
          ? target.url
          : target?.toString();
    const made = draft(this.resolve(href) ?? '', callback, options);
    if (!/^https?:/.test(made.url)) made.skipped = href === undefined ? 'missing' : 'not-http';
    return made;
  }
  followAll(targets: string | Iterable<FollowTarget>, callback?: unknown, options?: object) {
    return [...(typeof targets === 'string' ? this.css(targets) : targets)].map((target) =>
      this.follow(target, callback, options),
    );
  }
  submit(): RequestDraft {
    throw new Error('Forms are not built yet');
  }
}

export const makeResponse: MakeResponse = (fetched, request) => new PageResponse(fetched, request);
