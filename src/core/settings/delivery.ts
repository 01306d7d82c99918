/** The settings of exporters. */
export const deliverySettings = {};
