import type { Types } from '../sql.js';

/** The tables of snapshot retention. */
export const retentionTables = (_: Types): string[] => [];
