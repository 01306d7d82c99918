import type { Subscription } from '../../storage/commit/items.js';
import type { Store } from '../../storage/store.js';
import type { Attendant } from './attendant.js';
import type { Plan } from './plan.js';

/** The outbox topics that a spider's commits write to. */
export function subscriptionsOf(_plan: Plan): Subscription[] {
  return [];
}

/** Hands what the outbox holds to the spider's exporters, while it crawls and when it ends. */
export async function deliver(_plan: Plan, _store: Store, _signal?: AbortSignal): Promise<Attendant> {
  return { finish: async () => {} };
}
