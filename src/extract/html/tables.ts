import { IN_CELL, IN_COLUMNS, IN_ROW, IN_SECTION, IN_TABLE, type OpenElements, Unsupported } from './open-elements.js';
import { T } from './tags.js';

/** The mode in which a part of a table belongs. */
function homeOf(tag: number): number {
  if (tag === T.td || tag === T.th) return IN_ROW;
  if (tag === T.tr) return IN_SECTION;
  return tag === T.col ? IN_COLUMNS : IN_TABLE;
}

function closeCell(open: OpenElements): void {
  let depth = open.depth;
  while (open.tagAt(depth) !== T.td && open.tagAt(depth) !== T.th && open.tagAt(depth) !== T.caption) depth--;
  open.popThrough(depth);
}

/** Closes what a part of a table ends, and opens what it implies, such as the `tbody` of a `tr`. */
export function makeRoomInTable(open: OpenElements, tag: number): void {
  if (open.mode === IN_CELL) closeCell(open);
  const home = homeOf(tag);
  while (open.mode !== home) {
    if (open.mode === IN_TABLE) open.push(home === IN_COLUMNS ? T.colgroup : T.tbody);
    else if (open.mode === IN_SECTION && home === IN_ROW) open.push(T.tr);
    else open.pop();
  }
}

/** The end tag of a table or of one of its parts. */
export function endInTable(open: OpenElements, tag: number): void {
  const depth = open.find(tag, 0, T.table, T.template);
  if (depth === 0) {
    // Parsers disagree on whether a stray `</thead>` ends a row.
    if (open.mode === IN_ROW && homeOf(tag) === IN_TABLE) throw new Unsupported();
    return;
  }
  if (open.mode === IN_CELL) closeCell(open);
  if (open.depth >= depth) open.popThrough(depth);
}

/** A start tag inside `select`, other than `script`: closes the option or group that it ends. */
export function makeRoomInSelect(open: OpenElements, tag: number): void {
  if (tag !== T.option && tag !== T.optgroup && tag !== T.hr) throw new Unsupported();
  if (open.tag === T.option) open.pop();
  if (tag !== T.option && open.tag === T.optgroup) open.pop();
}

export function endInSelect(open: OpenElements, tag: number): void {
  if (tag !== T.option && tag !== T.optgroup && tag !== T.select) throw new Unsupported();
  open.popThrough(open.find(tag, 0, T.select));
}
