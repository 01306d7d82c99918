/** What the HTML standard's tree construction says of each tag, as numbers that the fast parser can compare. */

export const SPECIAL = 1 << 0;
/** Ends the search for an open element "in scope". */
export const SCOPE = 1 << 1;
export const VOID = 1 << 2;
export const FORMATTING = 1 << 3;
/** Closes an open `p`. */
export const BLOCK = 1 << 4;
export const HEADING = 1 << 5;
/** Its content is text in which neither tags nor entities count. */
export const RAW = 1 << 6;
/** Its content is text in which entities count. */
export const ESCAPABLE = 1 << 7;
export const HEAD_CONTENT = 1 << 8;
export const TABLE_PART = 1 << 9;
/** Formatting left open outside it does not carry into it. */
export const MARKER = 1 << 10;
/** Its end tag may be left out. */
export const IMPLIED_END = 1 << 11;
export const LEAVES_FOREIGN = 1 << 12;
/** In SVG or MathML, it may hold HTML. */
export const INTEGRATION = 1 << 13;
/** Its start tag has a rule of its own. */
export const PECULIAR = 1 << 14;
/** Too rare to be worth a rule: the page goes to parse5. */
export const RARE = 1 << 15;

const HEADINGS = 'h1 h2 h3 h4 h5 h6';
const PARTS = 'caption col colgroup tbody td tfoot th thead tr';
const VOIDS = 'area base basefont bgsound br col embed hr img input keygen link meta param source track wbr';
const RAWS = 'iframe noembed noframes script style';
const BLOCKS = `address article aside blockquote center dd details dir div dl dt fieldset figcaption figure footer
  header hgroup li listing main menu nav ol p pre section summary ul ${HEADINGS}`;

const GROUPS: [flag: number, names: string][] = [
  [SPECIAL, `${BLOCKS} ${PARTS} ${VOIDS} ${RAWS} applet body button form head html marquee noscript object select`],
  [SPECIAL, 'table template textarea title'],
  [SCOPE, 'applet caption html marquee object table td template th'],
  [VOID, VOIDS],
  [FORMATTING, 'a b big code em font i nobr s small strike strong tt u'],
  [BLOCK, `${BLOCKS} dialog hr search`],
  [HEADING, HEADINGS],
  [RAW, RAWS],
  [ESCAPABLE, 'textarea title'],
  [HEAD_CONTENT, 'base basefont bgsound link meta noframes script style template title'],
  [TABLE_PART, PARTS],
  [MARKER, 'applet caption marquee object td template th'],
  [IMPLIED_END, 'dd dt li optgroup option p rb rp rt rtc'],
  [LEAVES_FOREIGN, `b big blockquote body br center code dd div dl dt em embed font head hr i img li listing menu`],
  [LEAVES_FOREIGN, `meta nobr ol p pre ruby s small span strike strong sub sup table tt u ul var ${HEADINGS}`],
  [INTEGRATION, 'annotation-xml desc foreignobject mi mn mo ms mtext title'],
  [PECULIAR, 'body button form head html math optgroup option param rb rp rt rtc source svg table track'],
  [RARE, 'frame frameset image plaintext xmp'],
  [0, 'abbr audio canvas circle cite del g ins kbd label legend mark path picture q rect samp time use video'],
];

const flagsByName = new Map<string, number>();
for (const [flag, names] of GROUPS) {
  for (const name of names.split(/\s+/)) flagsByName.set(name, (flagsByName.get(name) ?? 0) | flag);
}

/** A known tag's number is its place here. A page numbers its other tags from the end of this list on. */
export const NAMES: readonly string[] = [...flagsByName.keys()];
const FLAGS = Int32Array.from(flagsByName.values());
const NUMBERS = new Map(NAMES.map((name, tag) => [name, tag]));

/** Added to the number of a tag that is not HTML, so that no rule for HTML applies to it. */
export const SVG = 1 << 28;
export const MATHML = 1 << 29;
export const FOREIGN = SVG | MATHML;

export const flagsOf = (tag: number): number => (tag < FLAGS.length ? (FLAGS[tag] as number) : 0);

/** The number of a known tag, or -1. */
export const tagNamed = (name: string): number => NUMBERS.get(name) ?? -1;

function numbered<const Name extends string>(...names: Name[]): Readonly<Record<Name, number>> {
  return Object.freeze(Object.fromEntries(names.map((name) => [name, tagNamed(name)]))) as Record<Name, number>;
}

export const T = numbered(
  ...(['a', 'address', 'body', 'br', 'button', 'caption', 'col', 'colgroup', 'dd', 'div', 'dt', 'form'] as const),
  ...(['head', 'hr', 'html', 'input', 'li', 'listing', 'math', 'nobr', 'noscript', 'ol', 'optgroup'] as const),
  ...(['option', 'p', 'pre', 'rb', 'rp', 'rt', 'rtc', 'ruby', 'script', 'select', 'style', 'svg'] as const),
  ...(['table', 'tbody', 'td', 'template', 'textarea', 'tfoot', 'th', 'thead', 'tr', 'ul'] as const),
);

const SLOTS = 2048;
const TABLE = new Int16Array(SLOTS).fill(-1);

/** One step of the hash of a tag's name, which is the same in either case. */
export const hashed = (hash: number, byte: number): number => (hash * 37 + (byte | 32)) & (SLOTS - 1);

for (const [tag, name] of NAMES.entries()) {
  let slot = Buffer.from(name).reduce(hashed, 0);
  while (TABLE[slot] !== -1) slot = (slot + 1) % SLOTS;
  TABLE[slot] = tag;
}

/** Whether the bytes at `at` spell a lower-case ASCII `name`, in either case. */
export function spells(bytes: Uint8Array, at: number, name: string): boolean {
  for (let index = 0; index < name.length; index++) {
    const byte = bytes[at + index] as number;
    if ((byte >= 65 && byte <= 90 ? byte | 32 : byte) !== name.charCodeAt(index)) return false;
  }
  return true;
}

/** The number of the known tag whose name has this hash and lies in this range, or -1. No string is made. */
export function knownTag(hash: number, bytes: Uint8Array, from: number, to: number): number {
  for (let slot = hash; ; slot = (slot + 1) & (SLOTS - 1)) {
    const tag = TABLE[slot] as number;
    if (tag < 0) return -1;
    const name = NAMES[tag] as string;
    if (name.length === to - from && spells(bytes, from, name)) return tag;
  }
}

export const isSpace = (byte: number): boolean =>
  byte <= 32 && (byte === 32 || byte === 10 || byte === 9 || byte === 13 || byte === 12);
