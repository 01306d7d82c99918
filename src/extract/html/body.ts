import { type OpenElements, Unsupported } from './open-elements.js';
import { BLOCK, FORMATTING, flagsOf, HEADING, MARKER, SCOPE, SPECIAL, T } from './tags.js';

function closeListItem(open: OpenElements, tag: number, alike: number): void {
  for (let depth = open.depth; depth > 0; depth--) {
    const outer = open.tagAt(depth);
    if (outer === tag || outer === alike) {
      open.popThrough(depth);
      return;
    }
    if (flagsOf(outer) & SPECIAL && outer !== T.address && outer !== T.div && outer !== T.p) return;
  }
}

/** Closes what the start of a block ends: a paragraph, and a list item or heading of its own kind. */
export function makeRoomForBlock(open: OpenElements, tag: number): void {
  if (tag === T.li) closeListItem(open, tag, tag);
  else if (tag === T.dd || tag === T.dt) closeListItem(open, T.dd, T.dt);
  open.popThrough(open.findParagraph());
  if (flagsOf(tag) & flagsOf(open.tag) & HEADING) open.pop();
}

export function startFormatting(open: OpenElements, tag: number, from: number, to: number): void {
  if (tag === T.a) open.closeFormatting(tag);
  open.reopenFormatting();
  if (tag === T.nobr && open.find(tag) > 0) throw new Unsupported();
  open.pushFormatting(tag, from, to);
}

function findHeading(open: OpenElements): number {
  for (let depth = open.depth; depth > 0 && !(flagsOf(open.tagAt(depth)) & SCOPE); depth--) {
    if (flagsOf(open.tagAt(depth)) & HEADING) return depth;
  }
  return 0;
}

/** An end tag in the body, other than those of `html`, `body` and `form`. */
export function endInBody(open: OpenElements, tag: number): void {
  const flags = flagsOf(tag);
  if (flags & FORMATTING && open.closeFormatting(tag)) return;
  if (tag === open.tag) open.pop();
  else if (tag === T.p || tag === T.br) endOrInsert(open, tag);
  else if (tag === T.li) open.popThrough(open.find(tag, SCOPE, T.ol, T.ul));
  else if (tag === T.template) open.popThrough(open.find(tag, 0));
  else if (flags & HEADING) open.popThrough(findHeading(open));
  else open.popThrough(open.find(tag, flags & (BLOCK | MARKER) || tag === T.button ? SCOPE : SPECIAL));
}

/** `</br>` is a line break, and a stray `</p>` an empty paragraph. */
function endOrInsert(open: OpenElements, tag: number): void {
  if (open.tag === T.template) throw new Unsupported();
  if (tag === T.br) open.reopenFormatting();
  if (tag === T.br || open.findParagraph() === 0) open.push(tag);
  open.popThrough(open.find(tag));
}
