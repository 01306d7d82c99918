/** The settings of snapshot retention and replay. */
export const retentionSettings = {};
