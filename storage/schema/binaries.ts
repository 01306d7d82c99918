import type { Types } from '../sql.js';

/** The tables of the browser binaries and the attempts to install them. */
export const binariesTables = (_: Types): string[] => [];
