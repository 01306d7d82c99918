import { encodings, percentEncoding } from './libraries.js';

/** A path and query that the URL standard would leave as they are: nothing to escape, and no dot segment. */
const PLAIN = /^(?!.*(?:\/\.|%2[eE]))[\w~/$&()*+,;=%-][\w~/.!$&()*+,;=:@%?-]*$/;
const PLAIN_FRAGMENT = /^#[\w~/.!$&'()*+,;=:@%?-]*$/;

export const isHttp = (url: string): boolean => url.startsWith('https://') || url.startsWith('http://');

/** A browser sends a link's query in the encoding of its page. */
function encodeQuery(href: string, encoding: string): string {
  // The percent-encoder knows the multi-byte encodings only once these are loaded.
  encodings();
  const [, path, query, fragment] =
    /^([^?#]*\?)([^#]*)(.*)$/.exec(href.replace(/[\t\n\r]/g, '').replace(/(?<! ) +$/, '')) ?? [];
  if (query === undefined) return href;
  return path + percentEncoding().percentEncodeAfterEncoding(encoding, query, ` "#'<>`) + fragment;
}

/** Makes the links of one page absolute, exactly as `new URL` would, but mostly without it. */
export class Resolver {
  private readonly base: string;
  /** The base up to its path, and up to its path's last slash. Empty unless it is http(s). */
  private readonly root: string = '';
  private readonly folder: string = '';
  private readonly legacyEncoding: string | undefined;
  private parsed: Map<string, string | undefined> | undefined;

  constructor(base: string, encoding: string) {
    this.legacyEncoding = encoding.startsWith('utf-') || encoding === 'replacement' ? undefined : encoding;
    this.base = this.parse(base, undefined) ?? base;
    if (!isHttp(this.base)) return;
    const path = this.base.split(/[?#]/, 1)[0] as string;
    this.root = path.slice(0, path.indexOf('/', 'https://'.length));
    this.folder = path.slice(0, path.lastIndexOf('/') + 1);
  }

  /** The absolute URL, of any scheme, or `undefined` if `href` is not valid. */
  resolve(href: string): string | undefined {
    // Many links of a page differ only in their fragments.
    const hash = href.indexOf('#');
    if (hash >= 0 && this.root && (hash === 0 || href.charCodeAt(hash - 1) > 32)) {
      const fragment = href.slice(hash);
      if (PLAIN_FRAGMENT.test(fragment)) {
        const url = this.remembered(href.slice(0, hash));
        return url && url + fragment;
      }
    }
    return this.plain(href) ?? this.remembered(href);
  }

  private plain(href: string): string | undefined {
    const root = this.root;
    if (!root || !PLAIN.test(href)) return undefined;
    if (href.startsWith('/')) return href.startsWith('//') ? undefined : root + href;
    if (!href.includes(':')) return this.folder + href;
    return href.startsWith(root) && href[root.length] === '/' ? href : undefined;
  }

  private remembered(href: string): string | undefined {
    this.parsed ??= new Map();
    let url = this.parsed.get(href);
    if (url === undefined) {
      url = this.plain(href) ?? this.parse(href, this.base);
      this.parsed.set(href, url);
    }
    return url;
  }

  private parse(href: string, base: string | undefined): string | undefined {
    const encoding = this.legacyEncoding;
    try {
      return new URL(encoding && /[^\0-~]/.test(href) ? encodeQuery(href, encoding) : href, base).href;
    } catch {
      return undefined;
    }
  }
}
