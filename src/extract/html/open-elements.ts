import { DOCUMENT, type Outline } from './outline.js';
import { FORMATTING, flagsOf, IMPLIED_END, MARKER, NAMES, SCOPE, SPECIAL, T, tagNamed } from './tags.js';

/** Chromium's limit. An element that would lie deeper closes the one before it. */
export const MAX_DEPTH = 512;
/** The most unclosed formatting elements that carry over into the next block. */
export const MAX_FORMATTING = 16;

/** Thrown where markup needs a rule that only parse5 has. */
export class Unsupported {}

// The standard's insertion modes, which here follow from the open elements alone.
export const BEFORE_HTML = 1;
export const BEFORE_HEAD = 2;
export const IN_HEAD = 3;
export const IN_BODY = 4;
export const IN_TEMPLATE = 5;
export const IN_CELL = 6;
export const IN_SELECT = 7;
export const IN_TABLE = 8;
export const IN_SECTION = 9;
export const IN_ROW = 10;
export const IN_COLUMNS = 11;

const MODES = new Uint8Array(NAMES.length);
for (const [mode, names] of [
  [BEFORE_HEAD, 'html'],
  [IN_HEAD, 'head'],
  [IN_BODY, 'body'],
  [IN_TEMPLATE, 'template'],
  [IN_CELL, 'td th caption'],
  [IN_SELECT, 'select'],
  [IN_TABLE, 'table'],
  [IN_SECTION, 'tbody thead tfoot'],
  [IN_ROW, 'tr'],
  [IN_COLUMNS, 'colgroup'],
] as const) {
  for (const name of names.split(' ')) MODES[tagNamed(name)] = mode;
}

const BOUNDARY = -1;

/** The standard's stack of open elements and its list of active formatting elements. */
export class OpenElements {
  /** The current element's place on the stack, where the document is 0. */
  depth = 0;
  node = 0;
  tag = DOCUMENT;
  mode = BEFORE_HTML;
  private readonly nodes = [0];
  private readonly tags = [DOCUMENT];
  private readonly modes = [BEFORE_HTML];
  private readonly formatting: number[] = [];
  private paragraphs = 0;
  /** Whether a formatting element may have been closed by something other than its end tag. */
  private interrupted = false;

  constructor(private readonly outline: Outline) {
    outline.add(DOCUMENT, -1, 0, 0);
  }

  tagAt(depth: number): number {
    return this.tags[depth] as number;
  }

  /** Opens an element with the attributes from `from` to `to`. */
  push(tag: number, from = 0, to = 0): void {
    const depth = ++this.depth;
    this.node = this.outline.add(tag, this.node, from, to);
    this.tag = tag;
    if (tag < MODES.length && MODES[tag] !== 0) this.mode = MODES[tag] as number;
    this.nodes[depth] = this.node;
    this.tags[depth] = tag;
    this.modes[depth] = this.mode;
    if (tag === T.p) this.paragraphs++;
    else if (flagsOf(tag) & MARKER) this.formatting.push(BOUNDARY);
  }

  pop(): void {
    const flags = flagsOf(this.tag);
    if (flags & FORMATTING) this.interrupted = true;
    else if (flags & MARKER) while (this.formatting.pop() !== BOUNDARY);
    else if (this.tag === T.p) this.paragraphs--;
    this.leave();
  }

  /** Closes the element at `depth` and all inside it. A depth of 0, which stands for "not found", closes nothing. */
  popThrough(depth: number): void {
    if (depth === 0) return;
    while (this.depth > depth) {
      // The standard drops one marker here however many elements close, which `pop` does not imitate.
      if (flagsOf(this.tag) & MARKER) throw new Unsupported();
      this.pop();
    }
    this.pop();
  }

  popImplied(except = -1): void {
    while (flagsOf(this.tag) & IMPLIED_END && this.tag !== except) this.pop();
  }

  /** The depth of the innermost `tag`, or 0 if an element with one of the `stop` flags, or a `fence`, comes first. */
  find(tag: number, stop = SCOPE, fence = -1, otherFence = -1): number {
    for (let depth = this.depth; depth > 0; depth--) {
      const open = this.tagAt(depth);
      if (open === tag) return depth;
      if (flagsOf(open) & stop || open === fence || open === otherFence) break;
    }
    return 0;
  }

  findParagraph(): number {
    return this.paragraphs === 0 ? 0 : this.find(T.p, SCOPE, T.button);
  }

  /** Opens again the formatting elements that a block's end cut short, as in `<p><b>one<p>two`. */
  reopenFormatting(): void {
    if (!this.interrupted) return;
    const { formatting, outline } = this;
    let index = formatting.length;
    while (index > 0 && formatting[index - 1] !== BOUNDARY && this.depthOf(formatting[index - 1] as number) < 0)
      index--;
    // What lies behind a marker may still be waiting.
    this.interrupted = formatting.includes(BOUNDARY);
    for (; index < formatting.length; index++) {
      const closed = formatting[index] as number;
      this.push(outline.tag(closed), outline.from(closed), outline.to(closed));
      formatting[index] = this.node;
    }
  }

  pushFormatting(tag: number, from: number, to: number): void {
    const formatting = this.formatting;
    let alike = 0;
    for (let index = formatting.length - 1; index >= 0 && formatting[index] !== BOUNDARY; index--) {
      if (this.outline.tag(formatting[index] as number) === tag) alike++;
      if (alike === 3 || formatting.length - index >= MAX_FORMATTING) throw new Unsupported();
    }
    this.push(tag, from, to);
    formatting.push(this.node);
  }

  /** The adoption agency algorithm, for the cases in which it moves no node. False if no such element is active. */
  closeFormatting(tag: number): boolean {
    const formatting = this.formatting;
    for (let index = formatting.length - 1; index >= 0 && formatting[index] !== BOUNDARY; index--) {
      const node = formatting[index] as number;
      if (this.outline.tag(node) !== tag) continue;
      if (index === formatting.length - 1) formatting.pop();
      else formatting.splice(index, 1);
      if (node !== this.node && this.depthOf(node) < 0) return true;
      while (this.node !== node) {
        if (flagsOf(this.tag) & SPECIAL) throw new Unsupported();
        this.pop();
      }
      this.leave();
      return true;
    }
    return false;
  }

  private depthOf(node: number): number {
    return this.nodes.lastIndexOf(node, this.depth);
  }

  private leave(): void {
    this.outline.close(this.node);
    const depth = --this.depth;
    this.node = this.nodes[depth] as number;
    this.tag = this.tags[depth] as number;
    this.mode = this.modes[depth] as number;
  }
}
