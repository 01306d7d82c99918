import { itemRoutes } from './items.js';
import type { ApiRoute } from './route.js';
import { runRoutes } from './runs.js';
import { taskRoutes } from './tasks.js';

export const API_ROUTES: readonly ApiRoute[] = [...taskRoutes, ...runRoutes, ...itemRoutes];
