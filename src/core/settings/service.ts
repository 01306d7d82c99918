/** The settings of `spinneret serve`. */
export const serviceSettings = {};
