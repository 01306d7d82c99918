import { Builder } from './builder.js';
import { Unsupported } from './open-elements.js';
import { Outline } from './outline.js';
import { FOREIGN, hashed, isSpace, knownTag, NAMES, spells, T } from './tags.js';

const BANG = 33;
const QUOTE = 34;
const APOSTROPHE = 39;
const SLASH = 47;
const LESS = 60;
const EQUALS = 61;
const GREATER = 62;
const QUESTION = 63;

const isLetter = (byte: number): boolean => (byte | 32) >= 97 && (byte | 32) <= 122;
const endsName = (byte: number): boolean => byte <= GREATER && (byte === GREATER || byte === SLASH || isSpace(byte));

/** The standard's tokenizer, as one pass that notes positions and makes no strings. */
class Scanner {
  private readonly builder: Builder;
  private readonly bytes: Buffer;
  private readonly source: string;
  /** Of the tag that was read last. */
  private tag = 0;
  private selfClosing = false;

  constructor(private readonly outline: Outline) {
    this.builder = new Builder(outline);
    this.bytes = outline.bytes;
    this.source = outline.source;
  }

  run(): void {
    const { bytes, source, builder } = this;
    const length = bytes.length;
    let textFrom = 0;
    let at = 0;
    while (at < length) {
      if (bytes[at] !== LESS) at = at + 1 < length && bytes[at + 1] === LESS ? at + 1 : source.indexOf('<', at);
      if (at < 0 || at + 1 >= length) break;
      const next = bytes[at + 1] as number;
      if (!isLetter(next) && next !== SLASH && next !== BANG && next !== QUESTION) {
        at++;
        continue;
      }
      if (at > textFrom) builder.text(textFrom, at);
      at = next === SLASH ? this.endTag(at + 2) : isLetter(next) ? this.startTag(at + 1) : this.declaration(at);
      textFrom = at;
    }
    if (length > textFrom) builder.text(textFrom, length);
    builder.finish();
  }

  // Each method below starts inside a piece of markup and returns the position after it.

  private startTag(from: number): number {
    const attributes = this.outline.attributeCount;
    let at = this.readTag(from);
    const tag = this.tag;
    const isText = this.builder.start(tag, attributes, this.outline.attributeCount, this.selfClosing);
    if ((tag === T.pre || tag === T.listing || tag === T.textarea) && this.builder.open.tag === tag) {
      at = this.skipNewline(at);
    }
    return isText ? this.rawText(at) : at;
  }

  private endTag(from: number): number {
    // Nearly every end tag is that of the open element, which saves looking its name up.
    const open = this.builder.open.tag;
    const name = open >= 0 && open < NAMES.length ? (NAMES[open] as string) : undefined;
    if (name !== undefined && this.byte(from + name.length) === GREATER && spells(this.bytes, from, name)) {
      this.builder.end(open);
      return from + name.length + 1;
    }
    if (!isLetter(this.byte(from))) throw new Unsupported();
    const at = this.readTag(from);
    this.builder.end(this.tag);
    return at;
  }

  private readTag(from: number): number {
    let at = from;
    let hash = 0;
    let byte = this.byte(at);
    while (!endsName(byte)) {
      hash = hashed(hash, byte);
      byte = this.byte(++at);
    }
    const known = knownTag(hash, this.bytes, from, at);
    this.tag = known >= 0 ? known : this.outline.otherTag(from, at);
    this.selfClosing = false;
    return byte === GREATER ? at + 1 : this.readAttributes(at);
  }

  private readAttributes(from: number): number {
    let at = from;
    for (;;) {
      let byte = this.byte(at);
      if (byte === GREATER) return at + 1;
      if (endsName(byte)) {
        at++;
        this.selfClosing = byte === SLASH;
        continue;
      }
      this.selfClosing = false;
      const nameFrom = at;
      do byte = this.byte(++at);
      while (byte !== EQUALS && !endsName(byte));
      const nameTo = at;
      while (isSpace(byte)) byte = this.byte(++at);
      if (byte !== EQUALS) {
        this.outline.addAttribute(nameFrom, nameTo, at, at);
        continue;
      }
      do byte = this.byte(++at);
      while (isSpace(byte));
      const valueFrom = at;
      if (byte === QUOTE || byte === APOSTROPHE) {
        at = this.find(byte === QUOTE ? '"' : "'", at + 1);
        this.outline.addAttribute(nameFrom, nameTo, valueFrom + 1, at++);
      } else {
        while (byte !== GREATER && !isSpace(byte)) byte = this.byte(++at);
        this.outline.addAttribute(nameFrom, nameTo, valueFrom, at);
      }
    }
  }

  /** A newline straight after `<pre>` or `<textarea>` is not content. */
  private skipNewline(from: number): number {
    const source = this.source;
    if (source.startsWith('&#', from) || source.startsWith('&NewLine', from)) throw new Unsupported();
    const at = source.startsWith('\r', from) ? from + 1 : from;
    return source.startsWith('\n', at) ? at + 1 : at;
  }

  private rawText(from: number): number {
    const name = this.outline.name(this.builder.open.node);
    let commented = false;
    for (let at = this.find('<', from); ; at = this.find('<', at + 1)) {
      const next = this.byte(at + 1);
      if (next === SLASH && this.isName(at + 2, name)) {
        this.builder.rawText(from, at);
        return this.readTag(at + 2);
      }
      // After `<!--` and `<script`, the next `</script>` does not end a script.
      if (next === BANG) commented = name === 'script';
      else if (commented && this.isName(at + 1, name)) throw new Unsupported();
    }
  }

  private declaration(from: number): number {
    if (this.source.startsWith('<!--', from)) return this.comment(from + 4);
    if (this.builder.open.tag >= 0 && this.builder.open.tag & FOREIGN) throw new Unsupported();
    const to = this.find('>', from);
    if (to - from >= 9 && spells(this.bytes, from, '<!doctype')) this.builder.doctype(from, to + 1);
    else this.builder.comment(this.byte(from + 1) === BANG ? from + 2 : from + 1, to);
    return to + 1;
  }

  private comment(from: number): number {
    // `<!-->` and `<!--->` are whole comments, so the search starts at the opening dashes.
    for (let at = this.find('--', from - 2); ; at = this.find('--', at + 1)) {
      const banged = at >= from && this.byte(at + 2) === BANG;
      if (this.byte(banged ? at + 3 : at + 2) === GREATER) {
        this.builder.comment(from, Math.max(from, at));
        return banged ? at + 4 : at + 3;
      }
    }
  }

  private isName(at: number, name: string): boolean {
    return endsName(this.byte(at + name.length)) && spells(this.bytes, at, name);
  }

  // A page that ends in the middle of markup goes to parse5.

  private byte(at: number): number {
    if (at >= this.bytes.length) throw new Unsupported();
    return this.bytes[at] as number;
  }

  private find(text: string, from: number): number {
    const at = this.source.indexOf(text, from);
    if (at < 0) throw new Unsupported();
    return at;
  }
}

/** The tree that a browser builds from UTF-8 `bytes`, or `undefined` if that takes parse5. `source` is their Latin-1 view. */
export function scan(bytes: Buffer, source: string): Outline | undefined {
  if (source.includes('\0')) return undefined;
  const outline = new Outline(bytes, source);
  try {
    new Scanner(outline).run();
    return outline;
  } catch (error) {
    if (error instanceof Unsupported) return undefined;
    throw error;
  }
}
