import type { Types } from '../sql.js';

/** The tables of fleet runs. */
export const fleetTables = (_: Types): string[] => [];
