import { defineItem, Spider, z } from 'spinneret';

export const Page = defineItem({
  name: 'page',
  key: ['path'],
  schema: z.object({ path: z.string(), text: z.string().nullable() }),
});

/** A spider class with these fields and methods. Without a `parse`, it follows every link and yields a `Page`. */
export function spider(members) {
  return class extends Spider {
    name = 'test';
    *parse(response) {
      const { pathname, search } = new URL(response.url);
      yield Page({ path: pathname + search, text: response.css('h1').text() });
      yield* response.followAll(response.links());
    }
    constructor(init) {
      super(init);
      Object.assign(this, members);
    }
  };
}

/** A clock that skips each wait from 400 ms up to `longest`. Sockets keep real time. */
export function warpClock(longest = 200_000) {
  let offset = 0;
  const clock = {
    now: () => Date.now() + offset,
    advance(ms) {
      offset += ms;
    },
    after(ms, action) {
      const due = clock.now() + ms;
      const skips = ms >= 400 && ms <= longest;
      const timer = setTimeout(
        () => {
          if (skips) offset += Math.max(0, due - clock.now());
          action();
        },
        skips ? 5 : Math.min(ms, 2 ** 31 - 1),
      );
      return () => clearTimeout(timer);
    },
  };
  return clock;
}
