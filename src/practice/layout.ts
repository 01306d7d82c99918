import type { PracticeBook } from './books.js';
import type { Reply } from './route.js';

export const SHOP_NAME = 'Silk & Spine';

const ENTITIES: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;', '"': '&quot;' };
export const escaped = (text: string): string => text.replace(/[&<>"]/g, (character) => ENTITIES[character] ?? '');

const STYLE = `*{box-sizing:border-box}
body{margin:0;background:#faf6ef;color:#2b2622;font:16px/1.55 system-ui,sans-serif}
a{color:#1f5c57}h1,h2,h3,.brand{font-family:Georgia,serif;line-height:1.2}h1{margin:0 0 .5rem;font-size:2rem}
header,footer{display:flex;flex-wrap:wrap;gap:.6rem 1.4rem;align-items:center;padding:1rem max(1rem,50% - 34rem)}
header{background:#17403d}header a{color:#faf6ef;text-decoration:none}.brand{font-size:1.5rem;margin-right:auto}
footer{border-top:1px solid #e2d9ca;color:#6b6258;font-size:.875rem}
main{max-width:70rem;min-height:70vh;margin:auto;padding:2rem 1rem}
input,select,button{font:inherit;padding:.35rem .7rem;border:1px solid #c9bfae;border-radius:6px;max-width:100%}
button{background:#b4482b;border-color:#b4482b;color:#fff;cursor:pointer}
.categories,.pager,.breadcrumb{display:flex;flex-wrap:wrap;gap:.5rem;list-style:none;margin:1rem 0 1.5rem;padding:0}
.categories a,.pager a{padding:.3rem .9rem;border:1px solid #d9cfbd;border-radius:2rem;background:#fff;text-decoration:none;display:block}
.pager{justify-content:center;align-items:center;gap:1rem}.breadcrumb{margin-top:0}.breadcrumb li+li:before{content:"› "}
.shelf{display:grid;grid-template-columns:repeat(auto-fill,minmax(11.5rem,1fr));gap:1.2rem;margin-bottom:1.5rem}
.product_pod{background:#fff;border-radius:10px;padding:1.2rem 1rem;text-align:center;box-shadow:0 1px 3px #0002}
.product_pod h3{font-size:1rem;margin:.7rem 0 .3rem}.product_pod h3 a{color:inherit;text-decoration:none}.product_pod p{margin:0}
img{border-radius:2px 6px 6px 2px;box-shadow:2px 3px 8px #0004}
.price_color{color:#b4482b;font-weight:700}.star-rating{color:#a8741a}.availability{color:#3d6b35;font-size:.875rem}
.product_page{display:flex;flex-wrap:wrap;gap:2.5rem;align-items:start}.product_main{flex:1 1 20rem;max-width:44rem}
.product_main>p{margin:.2rem 0}.product_main .price_color{font-size:1.6rem}
table{border-collapse:collapse;width:100%}th,td{text-align:left;padding:.45rem .6rem;border-bottom:1px solid #e2d9ca}
.panel{display:grid;gap:.9rem;max-width:24rem;margin-bottom:1.5rem}.panel label{display:grid}.error{color:#a31515}`;

/** A whole page in the shop's dress. `title` is text; `main` and `head` are HTML. */
export function page(title: string, main: string, head = ''): Reply & { body: string } {
  const body = `<!doctype html>
<html lang="en-GB">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width,initial-scale=1">
<title>${escaped(`${title} | ${SHOP_NAME}`)}</title>
<link rel="icon" href="data:,">${head}
<style>${STYLE}</style>
</head>
<body>
<header><a class="brand" href="/">${escaped(SHOP_NAME)}</a> <a href="/search">Search</a> <a href="/members">Members</a> <a href="/basket">Basket</a></header>
<main>
${main}
</main>
<footer><span>A practice site for Spinneret. Nothing here is for sale.</span> <a href="/contact">Contact us</a> <a href="/js">New in</a> <a href="/js/scroll">Browse</a> <a href="/js/more">Staff picks</a></footer>
</body>
</html>
`;
  return { type: 'text/html; charset=utf-8', body };
}

export const stars = (rating: number): string =>
  `<p class="star-rating" data-rating="${rating}" title="${rating} out of 5">${'★'.repeat(rating)}${'☆'.repeat(5 - rating)}</p>`;

const card = (book: PracticeBook): string => `<article class="product_pod" data-id="${book.id}">
<img src="${book.cover}" alt="" width="120" height="180">
<h3><a href="${book.path}">${escaped(book.title)}</a></h3>
${stars(book.rating)}
<p class="price_color">£${book.price}</p>
<p class="availability">${book.stock ? 'In stock' : 'Out of stock'}</p>
</article>`;

/** A page of books with its links to the pages beside it. */
export function shelf(
  { books, number, pages, hasNext }: { books: PracticeBook[]; number: number; pages: number; hasNext: boolean },
  pathOf: (number: number) => string,
): string {
  if (books.length === 0) return '<p class="empty">No books found.</p>';
  const link = (kind: string, rel: string, to: number): string =>
    `<li class="${kind}"><a rel="${rel}" href="${escaped(pathOf(to))}">${kind}</a></li>`;
  return `<section class="shelf">\n${books.map(card).join('\n')}\n</section>
<ul class="pager">${number > 1 ? link('previous', 'prev', number - 1) : ''}<li class="current">Page ${number} of ${pages}</li>${hasNext ? link('next', 'next', number + 1) : ''}</ul>`;
}

/** The page with classes renamed in its markup and its style, so that it looks the same. */
export function withClassesRenamed(html: string, names: Record<string, string>): string {
  const renames = new Map(Object.entries(names));
  if (renames.size === 0) return html;
  const renamed = (name: string): string => renames.get(name) ?? name;
  return html
    .replace(/(?<= class=")[^"]*/g, (classes) => classes.split(' ').map(renamed).join(' '))
    .replace(/<style>[^<]*/, (style) => style.replace(/(?<=\.)[a-z_][\w-]*/gi, renamed));
}
