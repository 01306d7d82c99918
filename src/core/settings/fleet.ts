/** The settings of a fleet. */
export const fleetSettings = {};
