/** The settings of proxies and blocks. */
export const proxiesSettings = {};

/** What an entry of `hosts` may say about proxies. */
export const hostProxySettings = {};
