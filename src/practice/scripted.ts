import { page } from './layout.js';
import type { Reply, Route } from './route.js';

/** A page whose books exist only once its script has fetched up to `pages` pages of the API. */
function scripted(title: string, pages: number, controls: string, start: string): Reply {
  return page(
    title,
    `<h1>${title}</h1>
<noscript>This page needs JavaScript.</noscript>
<section class="shelf" id="books"></section>
${controls}
<script>
const add = (parent, tag, properties) => parent.appendChild(Object.assign(document.createElement(tag), properties));
let loaded = 0;
let busy = false;
let done = false;
async function load() {
  if (busy || done) return;
  busy = true;
  try {
    const { books, hasNext } = await (await fetch('/api/books?page=' + (loaded + 1))).json();
    for (const book of books) {
      const card = add(document.getElementById('books'), 'article', { className: 'product_pod' });
      card.dataset.id = book.id;
      add(card, 'img', { src: book.cover, alt: '', width: 120, height: 180 });
      add(add(card, 'h3'), 'a', { href: book.url, textContent: book.title });
      add(card, 'p', { className: 'price_color', textContent: '£' + book.price.toFixed(2) });
    }
    done = ++loaded === ${pages} || !hasNext;
  } finally {
    busy = false;
  }
  if (!done) return;
  document.getElementById('more')?.remove();
  add(document.querySelector('main'), 'p', { id: 'end', textContent: 'That is all.' });
}
${start}
</script>`,
  );
}

// Looking again after each load fills a window that is too tall to scroll.
const ON_SCROLL = `async function fill() {
  while (!busy && !done && innerHeight + scrollY > document.body.offsetHeight - 200) await load();
}
addEventListener('scroll', fill);
load().then(fill);`;
const ON_CLICK = "document.getElementById('more').onclick = load;\nload();";

/** The pages that need a browser. */
export const scriptedRoutes: Route[] = [
  ['GET', /^\/js$/, () => scripted('New in', 1, '', 'load();')],
  ['GET', /^\/js\/scroll$/, () => scripted('Browse', 3, '', ON_SCROLL)],
  ['GET', /^\/js\/more$/, () => scripted('Staff picks', 3, '<button id="more">Load more</button>', ON_CLICK)],
];
