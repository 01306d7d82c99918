import { itemPages } from './items.js';
import type { PageRoute } from './layout.js';
import { runPages } from './runs.js';
import { snapshotPages } from './snapshots.js';
import { spiderPages } from './spiders.js';
import { taskPages } from './tasks.js';

export const PAGE_ROUTES: readonly PageRoute[] = [
  ...spiderPages,
  ...taskPages,
  ...runPages,
  ...itemPages,
  ...snapshotPages,
];
