import type { Response } from '../../core/response.js';
import { isElement } from '../dom.js';
import { wordsOf } from './tree.js';

const VOCABULARY = /^(?:og|article|book|profile|music|video|product|twitter):/;
const HOLDS_URL = /^(?:og:url|(?:og|twitter):(?:image|video|audio)(?::url|:secure_url)?)$/;

/** A page's OpenGraph and Twitter card tags by name, such as `og:title`. Of a repeated tag the first counts. */
export function openGraph(response: Response): Record<string, string | undefined> {
  const tags: Record<string, string> = {};
  for (const { attribs } of response.css('meta[content]').nodes.filter(isElement)) {
    const content = attribs.content?.trim();
    if (!content) continue;
    for (const name of wordsOf(`${attribs.property ?? ''} ${attribs.name ?? ''}`.toLowerCase())) {
      if (VOCABULARY.test(name)) tags[name] ??= HOLDS_URL.test(name) ? response.resolve(content) : content;
    }
  }
  return tags;
}
