/** One book of the practice shop. */
export interface PracticeBook {
  /** From 1. */
  id: number;
  /** The path of its page, such as `/books/the-silent-harbour-1`. */
  path: string;
  title: string;
  sku: string;
  /** In pounds, such as `51.77`. */
  price: string;
  stock: number;
  category: string;
  /** From 1 to 5. */
  rating: number;
  pages: number;
  /** A day, such as `2019-03-04`. */
  published: string;
  /** The path of its cover. */
  cover: string;
  /** Paragraphs, with a blank line between them. */
  description: string;
}

const list = (words: string): string[] => words.split(', ');

export const CATEGORIES = list('Travel, Mystery, History, Science, Poetry, Cookery, Fantasy, Art & Design');
// The two lengths share no factor, so their pairs repeat only after their product.
const ADJECTIVES = list(
  'Silent, Amber, Last, Hidden, Winter, Paper, Distant, Salt, Burning, Quiet, Glass, Wandering, Copper, Midnight, ' +
    'Forgotten, Northern, Painted, Hollow, Golden, Restless, Clockwork, Wild, Borrowed',
);
const NOUNS = list(
  'Harbour, Orchard, Atlas, Lantern, Kitchen, Meridian, Archive, Garden, Compass, Café, River, Almanac, Island, ' +
    'Observatory, Bridge, Loom, Lighthouse, Market, Voyage, Library',
);
const FIGURES = list(
  'a retired mapmaker, an impatient botanist, a night porter, the youngest of five sisters, a disgraced astronomer, ' +
    'a ferry pilot, an apprentice printer, a travelling cook, the keeper of the tide tables',
);
const PLACES = list(
  'a town below sea level, the far end of the railway, a shuttered seaside hotel, the high pastures, ' +
    'a city of canals, an abandoned weather station, the old spice road',
);
const THEMES = list('memory, patience, ambition, friendship, luck, exile, craft, appetite, loyalty, silence, home');
const SENTENCES = [
  'It begins with FIGURE, a letter that arrives nine years late, and a long walk to PLACE.',
  'What looks at first like a book about THEME turns out, chapter by chapter, to be a book about THEME.',
  'Nobody in PLACE will say what happened that spring, least of all FIGURE.',
  'The middle chapters follow FIGURE through a year of small decisions and large consequences.',
  'Drawing on notebooks found in PLACE, it asks what THEME costs and who is left to pay.',
  'There are maps, digressions and one very good recipe, all in the service of a patient argument about THEME.',
  'When the weather turns, FIGURE must choose between THEME and a last chance to reach PLACE.',
  'The prose is plain and exact, and as attentive to THEME as it is to the price of bread.',
  'An afterword returns to PLACE and finds that almost everything, and almost nothing, has changed.',
  'It can be read in a weekend, though the pages on THEME are likely to stay with you far longer.',
  'Along the way we meet FIGURE, who knows more about THEME than seems entirely wise.',
];
const BLANKS: Record<string, string[]> = { FIGURE: FIGURES, PLACE: PLACES, THEME: THEMES };

/** A number from 0 up to 1 that depends only on the two given. */
export function chance(seed: number, draw: number): number {
  let mixed = Math.imul(seed, 0x9e3779b1) ^ Math.imul(draw + 1, 0x85ebca6b);
  mixed = Math.imul(mixed ^ (mixed >>> 16), 0x7feb352d);
  mixed = Math.imul(mixed ^ (mixed >>> 15), 0x846ca68b);
  return ((mixed ^ (mixed >>> 16)) >>> 0) / 2 ** 32;
}

/** A name as it appears in a path. */
export const slugOf = (name: string): string =>
  name
    .normalize('NFD')
    .toLowerCase()
    .replace(/\p{M}/gu, '')
    .replace(/[^a-z\d]+/g, '-');

export const categoryOf = (id: number): string => CATEGORIES[Math.floor(chance(id, -2) * CATEGORIES.length)] ?? '';

export function titleOf(id: number): string {
  const volume = Math.ceil(id / (ADJECTIVES.length * NOUNS.length));
  const title = `The ${ADJECTIVES[(id - 1) % ADJECTIVES.length]} ${NOUNS[(id - 1) % NOUNS.length]}`;
  return volume > 1 ? `${title}, Volume ${volume}` : title;
}

/** The book with this id as the unchanged shop sells it, the same on every machine. */
export function practiceBook(id: number): PracticeBook {
  let draws = 0;
  const below = (limit: number): number => Math.floor(chance(id, draws++) * limit);
  const title = titleOf(id);
  const first = below(SENTENCES.length);
  const sentences = [...SENTENCES.slice(first), ...SENTENCES.slice(0, first)].map((sentence) =>
    sentence.replace(/FIGURE|PLACE|THEME/g, (blank) => BLANKS[blank]?.[below(BLANKS[blank].length)] ?? blank),
  );
  const paragraphs = [[`${title} is a book to lend and never get back.`, ...sentences.splice(0, 3)]];
  paragraphs.push(sentences.splice(0, 4), sentences.slice(0, 2 + below(3)));
  return {
    id,
    path: `/books/${slugOf(title)}-${id}`,
    title,
    sku: `BK-${String(id).padStart(5, '0')}`,
    price: ((599 + below(5400)) / 100).toFixed(2),
    stock: below(24),
    category: categoryOf(id),
    rating: 1 + below(5),
    pages: 96 + below(600),
    published: new Date(Date.UTC(2005, 0, 1 + below(7000))).toISOString().slice(0, 10),
    cover: `/covers/${id}.png`,
    description: paragraphs.map((paragraph) => paragraph.join(' ')).join('\n\n'),
  };
}
