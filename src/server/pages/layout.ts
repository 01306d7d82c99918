import type { Context } from 'hono';
import { html, raw } from 'hono/html';
import type { Caller } from '../service.js';

/** Markup made by `html`, which escapes every string that is put into it. */
export type Html = ReturnType<typeof html>;
export type Content = Html | string | number | false | undefined | readonly Content[];

/** One entry of the dashboard's table. It is served only to a browser that has signed in. */
export interface PageRoute {
  method: 'GET' | 'POST';
  path: string;
  serve(c: Context, caller: Caller): Promise<Response>;
}

export const LOGO =
  '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 32 32" fill="none" stroke="currentColor" stroke-width="1.7" ' +
  'stroke-linecap="round" stroke-linejoin="round" aria-hidden="true"><path d="M16 1v30M3 8.5l26 15M29 8.5l-26 15"/>' +
  '<path d="M16 4q4 5 10.4 6q-2.4 6 0 12q-6.4 1-10.4 6q-4-5-10.4-6q2.4-6 0-12q6.4-1 10.4-6z"/>' +
  '<circle cx="16" cy="16" r="3.5" fill="currentColor"/></svg>';

export const logo = raw(LOGO);

const SECTIONS = { Spiders: '/', Runs: '/runs', Tasks: '/tasks', Schedules: '/schedules' };

export function tabs(label: string, links: Record<string, string>, current?: string): Html {
  return html`<nav class="tabs" aria-label="${label}">${Object.entries(links).map(
    ([name, href]) => html`<a href="${href}" ${name === current && raw('aria-current="page"')}>${name}</a>`,
  )}</nav>`;
}

export interface Frame {
  title: string;
  /** Missing before signing in. */
  tenant?: string;
  section?: keyof typeof SECTIONS;
  /** Whether the page refreshes itself. */
  live?: boolean;
}

export function documentOf({ title, tenant, section, live }: Frame, content: Content): Html {
  const account = html`${tabs('Sections', SECTIONS, section)}
    <form method="post" action="/signout"><span class="soft small">Tenant <b>${tenant}</b></span>
      <button class="quiet small">Sign out</button></form>`;
  return html`<!doctype html>
<html lang="en">
<head>
  <meta charset="utf-8">
  <meta name="viewport" content="width=device-width, initial-scale=1">
  <title>${title} · Spinneret</title>
  <link rel="icon" href="/assets/icon.svg">
  <link rel="stylesheet" href="/assets/style.css">
  <script type="module" src="/assets/script.js"></script>
</head>
<body>
  <a class="skip" href="#main">Skip to the content</a>
  <header class="top"><div><a class="brand" href="/">${logo}Spinneret</a>
    <span id="offline" role="status" hidden><span class="badge warn">Reconnecting</span></span>
    ${tenant !== undefined && account}</div></header>
  <main id="main" tabindex="-1" ${live && 'data-live'}>${content}</main>
</body>
</html>`;
}

/** A whole page for a caller. */
export async function show(c: Context, { tenant }: Caller, frame: Frame, ...content: Content[]): Promise<Response> {
  return c.html(documentOf({ ...frame, tenant }, content));
}

interface Heading {
  crumbs?: [label: string, href: string][];
  badge?: Content;
  about?: Content;
  actions?: Content;
}

export function heading(title: string, { crumbs, badge, about, actions }: Heading = {}): Html {
  return html`<div class="row spread ends"><header class="grow">
    ${crumbs && html`<nav class="crumbs" aria-label="Breadcrumbs">${crumbs.map(([label, href]) => html`<a href="${href}">${label}</a>`)}</nav>`}
    <div class="row"><h1>${title}</h1>${badge}</div>
    ${about && html`<p class="soft wrap">${about}</p>`}
  </header>${actions && html`<div class="row">${actions}</div>`}</div>`;
}
