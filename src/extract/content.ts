import type { Fetched } from '../core/response.js';
import { encodingOf, encodingOfBom } from './encoding.js';
import { tagNamed } from './html/tags.js';
import { encodings } from './libraries.js';

export type Markup = 'html' | 'xhtml' | 'xml' | 'none';

const SNIFFED = 1024;
const BINARY = /^(?:%PDF-|\x89PNG|GIF8[79]a|\xff\xd8\xff|PK[^ -~]{2}|RIFF....WEBP)/s;
const FIRST_TAG = /<!--.*?(?:-->|$)|<!doctype\s+(html)|<([a-z_][\w:.-]*)/gis;

/** The name of the doctype or the first element, in lower case. */
function rootOf(start: string): string {
  for (const found of start.matchAll(FIRST_TAG)) {
    const name = found[1] ?? found[2];
    if (name) return name.toLowerCase();
  }
  return '';
}

/** A response's body as text. Each form of it is made once, on demand. */
export class Content {
  #encoding: string | undefined;
  #text: string | undefined;
  #utf8: Buffer | undefined;
  #latin1: string | undefined;
  #markup: Markup | undefined;

  constructor(
    private readonly fetched: Fetched,
    private readonly override: string | undefined,
  ) {}

  get encoding(): string {
    const { body, headers, rendered } = this.fetched;
    this.#encoding ??= rendered ? 'utf-8' : encodingOf(body, headers['content-type'], this.override);
    return this.#encoding;
  }

  get text(): string {
    this.#text ??=
      this.encoding === 'utf-8' ? this.utf8.toString() : encodings().legacyHookDecode(this.fetched.body, this.encoding);
    return this.#text;
  }

  /** The text in UTF-8, without a BOM. For most pages these are the bytes that arrived. */
  get utf8(): Buffer {
    const body = this.fetched.body;
    this.#utf8 ??= this.encoding !== 'utf-8' ? Buffer.from(this.text) : encodingOfBom(body) ? body.subarray(3) : body;
    return this.#utf8;
  }

  /** `utf8` with a character for each byte: markup can be searched for in it without decoding anything. */
  get latin1(): string {
    this.#latin1 ??= this.utf8.toString('latin1');
    return this.#latin1;
  }

  /** What the body is, going by its type unless its start says otherwise. */
  get markup(): Markup {
    this.#markup ??= this.sniff();
    return this.#markup;
  }

  private sniff(): Markup {
    const { body, headers, rendered } = this.fetched;
    const type = rendered ? 'text/html' : (headers['content-type'] ?? '').toLowerCase();
    const raw = body.toString('latin1', 0, SNIFFED);
    const isHtml = type.includes('text/html');
    if (isHtml && /^\s*<(?:!doctype html|html)/i.test(raw)) return 'html';
    if (BINARY.test(raw)) return 'none';
    const start = this.startOf(raw).trimStart();
    if (/^[[{]/.test(start) && this.isJson()) return 'none';

    const opensWithTag = start.startsWith('<');
    const root = rootOf(start);
    if (opensWithTag && /^(?:rss|feed|urlset|sitemapindex|rdf:rdf)$/.test(root)) return 'xml';
    const isDeclaredXml = start.startsWith('<?xml');
    const isHtmlTag = tagNamed(root) >= 0;
    if (isHtml) return isDeclaredXml && root !== '' && !isHtmlTag ? 'xml' : 'html';
    if (/^[^;]*[/+]xml\s*(?:[;,]|$)/.test(type)) {
      if (root !== 'html' && !type.includes('xhtml')) return 'xml';
      return isDeclaredXml || start.includes('xmlns') ? 'xhtml' : 'html';
    }
    if (opensWithTag && /^(?:html|head|body)$/.test(root)) return 'html';
    if (isDeclaredXml) return 'xml';
    if (!/^(?:$|\*\/\*|unknown\/|application\/(?:unknown|octet-stream))/.test(type)) return 'none';
    if (!opensWithTag) return !start.includes('\0') && /<(?:html|body|a\s+href)/i.test(start) ? 'html' : 'none';
    return isHtmlTag || root === '' ? 'html' : 'xml';
  }

  /** Only UTF-16 has to be decoded before its markup shows. */
  private startOf(raw: string): string {
    const isWide = /^(?:\xff\xfe|\xfe\xff|\0[^\0]\0|[^\0]\0[^\0]\0)/.test(raw) && this.encoding.startsWith('utf-16');
    return isWide ? this.text.slice(0, SNIFFED) : raw.replace(/^\xef\xbb\xbf/, '');
  }

  private isJson(): boolean {
    if (!this.fetched.headers['content-type']?.includes('html')) return true;
    try {
      JSON.parse(this.text);
      return true;
    } catch {
      return false;
    }
  }
}
