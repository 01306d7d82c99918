/** One link of a Link header. */
export interface HeaderLink {
  /** As written, and perhaps relative. */
  target: string;
  /** Names are in lower case. Of a repeated one the first counts. */
  parameters: Map<string, string>;
}

/** Reads a Link header (RFC 8288), whose targets and quoted values may hold commas and semicolons. */
export function parseLinkHeader(header: string): HeaderLink[] {
  const links: HeaderLink[] = [];
  // Each alternative also ends at the end of the text, so nothing is scanned twice.
  const tokens = /<([^>]*)(>?)|;\s*([^\s=;,<]*)\s*(?:=\s*(?:"((?:[^"\\]+|\\.?)*)"?|([^;,]*)))?/gs;
  for (const [, target, closed, name, quoted, bare] of header.matchAll(tokens)) {
    const parameters = links.at(-1)?.parameters;
    if (closed && target !== undefined) {
      // A header's characters are its bytes.
      const escaped = target.replace(/[\x80-\xff]/g, (byte) => `%${byte.charCodeAt(0).toString(16).toUpperCase()}`);
      links.push({ target: escaped, parameters: new Map() });
    } else if (name && !parameters?.has(name.toLowerCase())) {
      parameters?.set(name.toLowerCase(), quoted?.replace(/\\(.)/gs, '$1') ?? bare?.trim() ?? '');
    }
  }
  return links;
}
