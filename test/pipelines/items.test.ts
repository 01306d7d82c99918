import { defineItem, money, z } from 'spinneret';
import { expect, test } from 'vitest';
import { project } from '../support/project.js';
import { serve } from '../support/site.js';
import { spider } from '../support/spiders.js';

async function store(items, members = {}, options = {}) {
  const site = await serve({ '/': '' });
  const here = project();
  const report = await here.crawl(spider({ startUrls: [site.url], parse: () => items, ...members }), options);
  const rejects = await here.store(async ({ results }) => (await results.rejects(1).next()).value ?? []);
  return { here, site, report, rejects, items: await here.items(), problems: rejects.map(({ problems }) => problems) };
}

const Offer = defineItem({
  name: 'offer',
  key: ['id'],
  schema: z.object({
    id: z.string().nullable(),
    price: money().nullable(),
    note: z.string().optional(),
    state: z.enum(['new', 'used']).default('new'),
    seller: z.object({ name: z.string(), phone: z.string().nullable() }).optional(),
    sizes: z.array(z.object({ label: z.string().nullable() })).optional(),
    extra: z.union([z.string(), z.object({ a: z.number() })]).optional(),
  }),
});

test('a missing value satisfies nullable at any depth', async () => {
  const { items } = await store([Offer({ id: 'a', seller: { name: 'Ann' }, sizes: [{}] })]);
  expect(items).toEqual([
    { id: 'a', price: null, state: 'new', seller: { name: 'Ann', phone: null }, sizes: [{ label: null }] },
  ]);
});

test('a reject keeps every field, reason and value, with its URL and snapshot', async () => {
  const bad = Offer({
    id: 'a',
    price: 'call us',
    state: 'worn',
    seller: { fax: '1' },
    prise: 3,
    extra: { a: 1, b: 2 },
  });
  const { rejects, items, site, report } = await store([bad, Offer({ id: 'b' })]);
  expect(rejects).toMatchObject([
    { type: 'offer', url: `${site.url}/`, snapshotId: expect.stringMatching(/^[0-9a-f]{64}$/), item: { prise: 3 } },
  ]);
  expect(rejects[0].problems).toEqual([
    { field: 'price', reason: expect.any(String), value: 'call us' },
    { field: 'state', reason: expect.stringContaining('"new"|"used"'), value: 'worn' },
    { field: 'seller.name', reason: 'is missing' },
    { field: 'seller.fax', reason: expect.stringContaining('is not in the contract'), value: '1' },
    { field: 'extra.b', reason: expect.stringContaining('is not in the contract'), value: 2 },
    { field: 'prise', reason: 'is not in the contract. Did you mean "price"?', value: 3 },
  ]);
  expect([items.length, report.items.rejected]).toEqual([1, 1]);
});

test('the first item of a key stays, and items with no key are rejects rather than duplicates', async () => {
  const { items, report, problems } = await store([
    ...[{ id: 'a', note: '1' }, { id: 'a', note: '2' }, { id: 'a', note: '1' }, {}].map(Offer),
    { x: 1, y: 2 },
    { y: 2, x: 1 },
    { x: 2 },
  ]);
  expect(items).toMatchObject([{ id: 'a', note: '1' }, { x: 1, y: 2 }, { x: 2 }]);
  expect(report.counts).toMatchObject({
    'items.offer.duplicate': 2,
    'items.offer.conflicting': 1,
    'items.item.duplicate': 1,
  });
  expect(problems).toMatchObject([[{ field: 'id', reason: 'is the key, and has no value' }]]);
});

test('an odd value is stored faithfully or rejected with a reason, and its neighbours are unharmed', async () => {
  const loop = { name: 'loop' };
  loop.self = loop;
  const sql = "'); DROP TABLE items; --";
  const { items, problems } = await store([
    { big: 2n ** 70n },
    { at: new Date(0) },
    { sql },
    { n: Number.NaN },
    { deep: [{ text: 'a\0b' }] },
    { text: '\ud83d' },
    { map: new Map() },
    { at: new Date('x') },
    loop,
  ]);
  expect(items).toEqual([{ big: '1180591620717411303424' }, { at: '1970-01-01T00:00:00.000Z' }, { sql }]);
  expect(problems.map(([{ field, reason }]) => `${field.slice(0, 11)} ${reason}`)).toEqual([
    'n is NaN, which JSON cannot hold',
    'deep.0.text holds a NUL character, which databases cannot store',
    'text holds half of a surrogate pair, which is not text',
    'map is a Map, which JSON cannot hold',
    'at is an invalid Date',
    'self.self.s is nested more than 100 deep, or contains itself',
  ]);
});

test("a user's pipeline sees validated items, and may change, drop or reject them", async () => {
  const review = {
    name: 'review',
    async process(item, context) {
      if (!Offer.is(item)) return undefined;
      if (item.state === 'used') return context.drop('second hand');
      return item.price.amount === '0.00'
        ? context.reject({ field: 'price', reason: 'is zero' })
        : { ...item, note: item.price.currency };
    },
  };
  const offers = [
    { id: 'a', price: '£1.00' },
    { id: 'b', state: 'used' },
    { id: 'c', price: '£0.00' },
  ].map(Offer);
  const { items, problems, report } = await store(
    [...offers, { plain: true }],
    {},
    { config: { pipelines: [review] } },
  );
  expect(items).toMatchObject([{ id: 'a', note: 'GBP' }, { plain: true }]);
  expect(problems).toEqual([[{ field: 'price', reason: 'is zero' }]]);
  expect(report.counts['items.offer.dropped.second hand']).toBe(1);
});

test('a pipeline that throws costs its page, with the reason', async () => {
  const picky = { name: 'picky', process: (item) => item.a.b };
  const { items, here } = await store([Offer({}), { a: {} }, {}], { pipelines: [picky] });
  expect(items).toEqual([]);
  expect(await here.sql('SELECT kind FROM failures')).toEqual([{ kind: 'TypeError' }]);
});

test('a contract may check asynchronously', async () => {
  const Checked = defineItem({
    name: 'checked',
    key: ['id'],
    schema: z.object({ id: z.string().refine(async (id) => id !== 'b', 'is banned') }),
  });
  const { items, problems } = await store([Checked({ id: 'a' }), Checked({ id: 'b' })]);
  expect([items, problems]).toEqual([[{ id: 'a' }], [[{ field: 'id', reason: 'is banned', value: 'b' }]]]);
});

test('a view follows its contract, whatever the type and its fields are called', async () => {
  const typeOf = (shape) => defineItem({ name: 'runs', key: ['id'], schema: z.object({ id: z.int(), ...shape }) });
  const First = typeOf({ 'it"s; odd': z.string(), 价格: z.number(), sold: z.boolean() });
  const { here, site } = await store([First({ id: 1, 'it"s; odd': 'x', 价格: 1.5, sold: true })]);
  expect(await here.sql('SELECT id, "it""s; odd" AS odd, 价格, sold FROM item_runs')).toEqual([
    { id: 1, odd: 'x', 价格: 1.5, sold: 1 },
  ]);
  const Second = typeOf({ tags: z.array(z.string()) });
  await here.crawl(spider({ startUrls: [site.url], parse: () => Second({ id: 1, tags: ['a'] }) }));
  expect(await here.sql('SELECT id, tags FROM item_runs')).toEqual([{ id: 1, tags: '["a"]' }]);
});

test.each([
  [{ name: 'a b', key: ['id'] }, /name must be a word/],
  [{ name: 'a', key: [] }, /key must list/],
  [{ name: 'a', key: ['ib'] }, /Did you mean "id"/],
])('defineItem refuses %o', (definition, message) => {
  expect(() => defineItem({ ...definition, schema: z.object({ id: z.string() }) })).toThrow(message);
});
