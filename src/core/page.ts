import type { CheerioAPI } from 'cheerio';
import type { AnyNode } from 'domhandler';
import type { z } from 'zod';
import type { Callback, OptionsFor, RequestDraft } from './request.js';

/** A selector, or a list of them of which the first that matches is used. */
export type Selectors = string | readonly string[];

/** Nodes of a page. Iterating gives a selection for each. */
export interface Selection extends Iterable<Selection> {
  readonly length: number;
  /** The matched nodes, as Cheerio takes them: `response.$(selection.nodes)`. Selected strings have none. */
  readonly nodes: AnyNode[];
  /** The first match's text, with whitespace collapsed, or `undefined` if nothing matched. */
  text(): string | undefined;
  texts(): string[];
  attr(name: string): string | undefined;
  attrs(name: string): string[];
  /** The first match's outer HTML. */
  html(): string | undefined;
  css(selectors: Selectors): Selection;
  xpath(expressions: Selectors): Selection;
}

export interface Link {
  /** Absolute, and http or https. */
  url: string;
  text: string;
  /** The words of the `rel` attribute, in lower case. */
  rel: string[];
}

export type FollowTarget = string | URL | { url: string } | Selection | null | undefined;

/** What a callback can read from a response, and the requests it can make from it. */
export interface Page {
  /** The body, decoded as a browser would. */
  readonly text: string;
  /** The encoding that `text` is read in, in lower case, such as `utf-8` or `shift_jis`. */
  readonly encoding: string;
  /** Cheerio, on the same tree as `css()`. */
  readonly $: CheerioAPI;
  json<T = unknown>(schema?: z.ZodType<T>): T;
  /** Makes a URL absolute as a link on this page would be. */
  resolve(url: string): string;
  resolve(url: string | undefined): string | undefined;
  css(selectors: Selectors): Selection;
  xpath(expressions: Selectors): Selection;
  /** The http(s) targets of `a` and `area`, in the whole page or inside `within`. */
  links(within?: Selectors): Link[];
  /** The target of a meta refresh that a browser would follow. */
  refreshUrl(): string | undefined;
  /** A request for a URL, a link or a selection. A missing or non-HTTP target is skipped and counted. */
  follow<Data = undefined>(target: FollowTarget, callback?: Callback<Data>, ...options: OptionsFor<Data>): RequestDraft;
  /** A request for each match of a selector, or each of some links. */
  followAll<Data = undefined>(
    targets: string | Iterable<FollowTarget>,
    callback?: Callback<Data>,
    ...options: OptionsFor<Data>
  ): RequestDraft[];
  /** What a browser would send for a form, with `options.form` typed into it and `options.click` as the button. */
  submit<Data = undefined>(
    form: string | Selection,
    callback?: Callback<Data>,
    ...options: OptionsFor<Data, { click?: string | false }>
  ): RequestDraft;
}
