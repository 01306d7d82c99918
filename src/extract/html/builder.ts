import { endInBody, makeRoomForBlock, startFormatting } from './body.js';
import { isQuirky } from './exact.js';
import {
  BEFORE_HEAD,
  BEFORE_HTML,
  IN_BODY,
  IN_CELL,
  IN_COLUMNS,
  IN_HEAD,
  IN_SELECT,
  IN_TABLE,
  IN_TEMPLATE,
  MAX_DEPTH,
  OpenElements,
  Unsupported,
} from './open-elements.js';
import { COMMENT, DOCTYPE, type Outline, RAW_TEXT, TEXT } from './outline.js';
import { endInSelect, endInTable, makeRoomInSelect, makeRoomInTable } from './tables.js';
import {
  BLOCK,
  ESCAPABLE,
  FOREIGN,
  FORMATTING,
  flagsOf,
  HEAD_CONTENT,
  INTEGRATION,
  isSpace,
  LEAVES_FOREIGN,
  MATHML,
  PECULIAR,
  RARE,
  RAW,
  SVG,
  T,
  TABLE_PART,
  VOID,
} from './tags.js';

/** The last of `</head>`, `</body>` and `</html>`, while nothing has come since that would undo it. */
type Ended = '' | 'head' | 'body' | 'html';

/** The standard's tree construction, for markup in which no node moves once it is placed. */
export class Builder {
  readonly open: OpenElements;
  private ended: Ended = '';
  /** Nodes that follow `head`, `body` or `html`. They wait, because more may yet be added inside those. */
  private waiting: { after: Ended; kind: number; from: number; to: number }[] = [];
  private doctypeText = '';
  private html = 0;
  private body = 0;
  private form = 0;

  constructor(private readonly outline: Outline) {
    this.open = new OpenElements(outline);
  }

  doctype(from: number, to: number): void {
    if (this.open.mode === IN_COLUMNS || this.ended === 'html') throw new Unsupported();
    if (this.open.mode !== BEFORE_HTML || this.doctypeText) return;
    this.doctypeText = this.outline.data(this.outline.add(DOCTYPE, 0, from, to));
  }

  comment(from: number, to: number): void {
    if (this.ended && this.open.mode !== IN_TEMPLATE) this.waiting.push({ after: this.ended, kind: COMMENT, from, to });
    else this.outline.add(COMMENT, this.open.node, from, to);
  }

  text(from: number, to: number): void {
    const { open, outline } = this;
    let start = from;
    if (open.mode < IN_BODY || open.mode >= IN_TABLE || this.ended) {
      while (start < to && isSpace(outline.bytes[start] as number)) start++;
      // An entity may stand for whitespace.
      if (start < to && (open.mode >= IN_TABLE || outline.bytes[start] === 38)) throw new Unsupported();
      if (open.mode < IN_BODY) {
        if (start > from && this.ended) this.waiting.push({ after: 'head', kind: TEXT, from, to: start });
        else if (start > from && open.mode === IN_HEAD) outline.add(TEXT, open.node, from, start);
        if (start === to) return;
        this.reach(IN_BODY);
      } else {
        if (start < to && this.ended !== 'head') this.ended = '';
        start = from;
      }
    }
    if (open.mode < IN_SELECT) open.reopenFormatting();
    outline.add(TEXT, open.node, start, to);
  }

  /** The content of an element such as `script` or `title`, and its end. */
  rawText(from: number, to: number): void {
    if (to > from) this.outline.add(flagsOf(this.open.tag) & ESCAPABLE ? TEXT : RAW_TEXT, this.open.node, from, to);
    this.open.pop();
  }

  /** A start tag with the attributes from `from` to `to`. True if its content is to be read as text. */
  start(tag: number, from: number, to: number, selfClosing: boolean): boolean {
    const open = this.open;
    const flags = flagsOf(tag);
    while (open.depth >= MAX_DEPTH) this.closeDeepest();
    if (this.ended && this.ended !== 'head' && tag !== T.html) this.ended = '';
    if (open.mode < IN_BODY) {
      if (tag === T.noscript && this.ended === '') {
        this.reach(IN_HEAD);
        open.push(tag, from, to);
        return true;
      }
      if (this.startBeforeBody(tag, from, to)) return false;
    } else if (open.tag & FOREIGN) {
      if (flags & LEAVES_FOREIGN || flagsOf(open.tag & ~FOREIGN) & INTEGRATION) throw new Unsupported();
      open.push(tag | (open.tag & FOREIGN), from, to);
      if (selfClosing) open.pop();
      return false;
    }

    if (open.mode === IN_SELECT) {
      if (tag !== T.script) makeRoomInSelect(open, tag);
    } else if (flags & TABLE_PART) {
      if (open.mode === IN_BODY) return false;
      if (open.mode === IN_TEMPLATE) throw new Unsupported();
      makeRoomInTable(open, tag);
    } else if (open.mode >= IN_TABLE) {
      if (open.mode === IN_COLUMNS || !this.staysInTable(tag, from, to)) throw new Unsupported();
      if (tag === T.form) return false;
    } else if (flags & BLOCK) {
      makeRoomForBlock(open, tag);
    } else if (flags & FORMATTING) {
      startFormatting(open, tag, from, to);
      return false;
    } else if (flags & (PECULIAR | RARE)) {
      this.startPeculiar(tag, from, to, selfClosing);
      return false;
    } else if (!(flags & (HEAD_CONTENT | RAW | ESCAPABLE))) {
      open.reopenFormatting();
    }
    if (flags & VOID) this.outline.add(tag, open.node, from, to);
    else open.push(tag, from, to);
    return (flags & (RAW | ESCAPABLE)) !== 0;
  }

  end(tag: number): void {
    const open = this.open;
    if (open.mode < IN_BODY) {
      if (tag !== T.head && tag !== T.body && tag !== T.html && tag !== T.br) {
        // A doctype no longer counts after any tag.
        this.doctypeText ||= ' ';
        return;
      }
      this.reach(tag === T.head ? IN_HEAD : IN_BODY);
      if (tag === T.head) {
        this.ended = 'head';
        return;
      }
    }
    if (this.ended !== 'head') this.ended = '';
    if (open.tag & FOREIGN) this.endForeign(tag);
    else if (open.mode === IN_SELECT) endInSelect(open, tag);
    else if (open.mode === IN_COLUMNS && tag !== T.colgroup && tag !== T.col && tag !== T.table)
      throw new Unsupported();
    else if (open.mode >= IN_CELL && (flagsOf(tag) & TABLE_PART || tag === T.table)) endInTable(open, tag);
    else if (open.mode >= IN_TABLE && (tag === T.p || tag === T.br)) throw new Unsupported();
    else if (tag === T.form) this.endForm();
    else if (tag !== T.body && tag !== T.html) endInBody(open, tag);
    else if (open.find(T.body) > 0) this.ended = tag === T.body ? 'body' : 'html';
  }

  finish(): void {
    const open = this.open;
    while (open.depth > 2) open.pop();
    this.reach(IN_BODY);
    open.pop();
    this.release('body');
    open.pop();
    this.release('html');
    this.outline.close(0);
  }

  /** Opens the `html`, `head` and `body` that a mode implies, and gives the last of them the attributes. */
  private reach(mode: number, from = 0, to = 0): void {
    const open = this.open;
    if (open.mode >= mode) return;
    if (mode > BEFORE_HEAD) this.reach(mode - 1);
    if (mode === IN_BODY) {
      open.pop();
      this.release('head');
      this.ended = '';
    }
    open.push(mode === IN_BODY ? T.body : mode === IN_HEAD ? T.head : T.html, from, to);
    if (mode === BEFORE_HEAD) this.html = open.node;
    if (mode === IN_BODY) this.body = open.node;
  }

  private release(ended: Ended): void {
    for (const { after, kind, from, to } of this.waiting) {
      if (after === ended) this.outline.add(kind, this.open.node, from, to);
    }
  }

  /** True if the tag needs nothing more. */
  private startBeforeBody(tag: number, from: number, to: number): boolean {
    const mode = tag === T.html ? BEFORE_HEAD : tag === T.head || flagsOf(tag) & HEAD_CONTENT ? IN_HEAD : IN_BODY;
    const isOwn = (tag === T.html || tag === T.head || tag === T.body) && this.open.mode < mode;
    this.reach(mode, isOwn ? from : 0, isOwn ? to : 0);
    return isOwn;
  }

  private startPeculiar(tag: number, from: number, to: number, selfClosing: boolean): void {
    const { open, outline } = this;
    if (flagsOf(tag) & RARE) throw new Unsupported();
    if (tag === T.head || (tag === T.form && this.form > 0 && !this.inTemplate())) return;
    if (tag === T.html || tag === T.body) {
      const node = tag === T.html ? this.html : this.body;
      if (from === to || this.inTemplate()) return;
      if (outline.from(node) < outline.to(node)) throw new Unsupported();
      outline.setAttributes(node, from, to);
      return;
    }
    if (tag === T.form || tag === T.table) {
      const paragraph = open.findParagraph();
      if (paragraph > 0 && (tag === T.form || !isQuirky(this.doctypeText))) open.popThrough(paragraph);
    } else if (tag === T.rb || tag === T.rtc || tag === T.rt || tag === T.rp) {
      if (open.find(T.ruby) > 0) open.popImplied(tag === T.rt || tag === T.rp ? T.rtc : -1);
    } else if (!(flagsOf(tag) & VOID)) {
      if (tag === T.button) open.popThrough(open.find(tag));
      else if (open.tag === T.option && (tag === T.option || tag === T.optgroup)) open.pop();
      open.reopenFormatting();
    }
    const space = tag === T.svg ? SVG : tag === T.math ? MATHML : 0;
    open.push(tag | space, from, to);
    if (tag === T.form && !this.inTemplate()) this.form = open.node;
    if (flagsOf(tag) & VOID || (space !== 0 && selfClosing)) open.pop();
  }

  /** Whether an element between a table's cells stays there. A browser moves any other out in front of the table. */
  private staysInTable(tag: number, from: number, to: number): boolean {
    const outline = this.outline;
    if (tag === T.form && this.form === 0 && !this.inTemplate()) this.form = outline.add(tag, this.open.node, from, to);
    if (tag !== T.input) return tag === T.form || tag === T.script || tag === T.style || tag === T.template;
    for (let attribute = from; attribute < to; attribute++) {
      if (outline.attributeName(attribute) === 'type') return /^hidden$/i.test(outline.attributeValue(attribute));
    }
    return false;
  }

  private endForm(): void {
    const open = this.open;
    if (this.inTemplate()) {
      open.popThrough(open.find(T.form));
      return;
    }
    const form = this.form;
    this.form = 0;
    if (form === 0 || open.find(T.form) === 0) return;
    open.popImplied();
    if (open.node !== form) throw new Unsupported();
    open.pop();
  }

  private endForeign(tag: number): void {
    const open = this.open;
    let depth = open.depth;
    while (open.tagAt(depth) & FOREIGN && (open.tagAt(depth) & ~FOREIGN) !== tag) depth--;
    if (!(open.tagAt(depth) & FOREIGN)) throw new Unsupported();
    open.popThrough(depth);
  }

  private closeDeepest(): void {
    const depth = this.open.depth;
    this.end(this.open.tag & ~FOREIGN);
    if (this.open.depth >= depth) throw new Unsupported();
  }

  private inTemplate(): boolean {
    return this.open.find(T.template, 0) > 0;
  }
}
