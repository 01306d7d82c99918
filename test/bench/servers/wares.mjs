// A made-up shop. Each page is about 18 KB of HTML with about 375 elements, and the same every time.
const PER_SHELF = 25;
const VOCABULARY =
  'anvil birch copper drift easel flint gable heron ingot jetty kiln loom marsh north oxide plume quill reed slate thorn upland vellum wharf yoke zinc crème über 陶器 木材'.split(
    ' ',
  );

function prose(seed, length) {
  let state = Math.imul(seed + 1, 0x9e3779b1) || 1;
  return Array.from({ length }, () => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return VOCABULARY[(state >>> 0) % VOCABULARY.length];
  }).join(' ');
}

const repeat = (count, make) => Array.from({ length: count }, (_, n) => make(n)).join('\n');
const paragraphs = (id) => [0, 1, 2, 3].map((n) => prose(id * 5 + n, 70));
const label = (id) => ({
  code: `W${id}`,
  name: `${prose(-id, 4)} no. ${id}`,
  cost: ((id % 7919) / 100 + 5).toFixed(2),
  left: id % 17,
});

/** The row that a crawler should make of a ware's page. */
export const wareRow = (id) => ({ ...label(id), story: paragraphs(id).join(' ') });
export const shelfCount = (wares) => Math.ceil(wares / PER_SHELF);

function tile(id) {
  const { name, cost } = label(id);
  return `<li class="tile"><figure data-ware="${id}"><picture><img alt="${name}" src="/photos/${id}.webp" width="160"></picture>
<figcaption><a class="ware" href="/ware/${id}">${name}</a></figcaption></figure><em class="tile-cost">€${cost}</em><button type="button" class="buy small">Buy now</button></li>`;
}

const HEAD = `<style>${repeat(42, (n) => `.s${n}{gap:${n}px;order:${n % 5};position:relative}`)}</style>
<script>var tags=${JSON.stringify(prose(3, 240).split(' '))}</script></head><body><div class="top"><menu>
${repeat(60, (n) => `<li class="entry"><a href="/theme/${n}" class="entry-to"><b>${prose(n + 50, 2)}</b></a></li>`)}</menu></div>`;
const FOOT = `<div class="bottom">${repeat(24, (n) => `<p class="s${n}"><a href="/about/${n}">${prose(n + 200, 3)}</a></p>`)}</div></body></html>`;
const frame = (title, content) =>
  `<!DOCTYPE html><html><head><meta charset="UTF-8"><title>${title}</title>${HEAD}${content}${FOOT}`;

export function warePage(id, wares) {
  const { code, name, cost, left } = label(id);
  return frame(
    name,
    `<div id="ware" data-code="${code}"><h1>${name}</h1><span class="cost">€${cost}</span> <span class="left">${left} left</span>
<section id="story">${paragraphs(id)
      .map((text) => `<p>${text}</p>`)
      .join('\n')}</section>
<table><tbody>${repeat(12, (n) => `<tr><th>${prose(n, 1)}</th><td>${prose(id + n, 3)}</td></tr>`)}</tbody></table></div>
<aside>${repeat(8, (n) => `<blockquote class="opinion"><p>${prose(id * 9 + n, 40)}</p><cite>${prose(id + n, 2)}</cite></blockquote>`)}</aside>
<ol class="alike">${repeat(8, (n) => tile(((id * 37 + n * 613) % wares) + 1))}</ol>`,
  );
}

export function shelfPage(shelf, wares) {
  const before = (shelf - 1) * PER_SHELF;
  const further = repeat(
    Math.min(5, shelfCount(wares) - shelf),
    (n) => `<a class="shelf" href="/shelf/${shelf + n + 1}">More</a>`,
  );
  return frame(
    `Shelf ${shelf}`,
    `<ol>${repeat(Math.min(PER_SHELF, wares - before), (n) => tile(before + n + 1))}</ol>${further}`,
  );
}
