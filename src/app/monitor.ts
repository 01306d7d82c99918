import type { Store } from '../../storage/store.js';
import type { RunIdentity } from '../core/records.js';
import type { Attendant } from './attendant.js';
import type { Plan } from './plan.js';

/** Tells the outside how a run is doing. */
export async function monitor(_plan: Plan, _store: Store, _run: RunIdentity): Promise<Attendant> {
  return { finish: async () => {} };
}
