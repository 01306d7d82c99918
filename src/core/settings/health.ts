/** The settings of health checks, the watchdog and metrics. */
export const healthSettings = {};
