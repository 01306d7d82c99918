/** The dashboard's one style sheet. */
export const STYLE = `
:root {
  color-scheme: light dark;
  --page: #f6f6f9; --card: #fff; --sunk: #f1f1f6; --line: #e1e1ea; --ink: #1b1a26; --soft: #5e5d72;
  --accent: #5637d6; --on-accent: #fff; --accent-wash: #efebff;
  --good: #13733f; --good-wash: #e2f5e9; --bad: #b9202e; --bad-wash: #fdebec; --warn: #855400; --warn-wash: #fff3d4;
  --mono: ui-monospace, "SF Mono", Menlo, Consolas, "DejaVu Sans Mono", monospace;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #111118; --card: #1a1a24; --sunk: #23232f; --line: #30303f; --ink: #ebeaf4; --soft: #a3a2b8;
    --accent: #ac9bff; --on-accent: #17122e; --accent-wash: #2a2450;
    --good: #62d494; --good-wash: #153224; --bad: #ff8e96; --bad-wash: #3d1b21; --warn: #f2c35f; --warn-wash: #382c11;
  }
}
* { box-sizing: border-box; }
body { margin: 0; background: var(--page); color: var(--ink);
  font: 15px/1.5 -apple-system, BlinkMacSystemFont, "Segoe UI", Inter, Roboto, "Noto Sans", "Liberation Sans", sans-serif; }
h1, h2, h3, p, dl, dd, pre, figure { margin: 0; }
h1 { font-size: 26px; line-height: 1.2; letter-spacing: -.02em; overflow-wrap: anywhere; }
h2 { font-size: 17px; letter-spacing: -.01em; }
h3 { font-size: 15px; }
a { color: var(--accent); text-decoration: none; }
a:hover, p a:not(.button) { text-decoration: underline; }
:focus-visible { outline: 2px solid var(--accent); outline-offset: 2px; }
code, pre { font: 13px/1.55 var(--mono); }
code { background: var(--sunk); padding: 1px 5px; border-radius: 5px; overflow-wrap: anywhere; }
pre { background: var(--sunk); padding: 12px 14px; border-radius: 8px; white-space: pre-wrap; overflow-wrap: anywhere; text-align: left; }
ins, mark { background: var(--good-wash); color: var(--good); text-decoration: none; border-radius: 4px; padding: 1px 4px; }
del { background: var(--bad-wash); color: var(--bad); border-radius: 4px; padding: 1px 4px; }
summary { cursor: pointer; color: var(--soft); }
details[open] > summary { margin-bottom: 10px; }
.soft { color: var(--soft); }
.small { font-size: 13px; }
.wrap { overflow-wrap: anywhere; }
.lines { white-space: pre-wrap; overflow-wrap: anywhere; }
.unseen, .skip:not(:focus) { position: absolute; width: 1px; height: 1px; overflow: hidden; clip-path: inset(50%); }
.skip:focus { position: absolute; background: var(--card); padding: 12px; }

.top { background: var(--card); border-bottom: 1px solid var(--line); }
.top > div, main { max-width: 1200px; margin: 0 auto; padding: 0 24px; }
.top > div { display: flex; align-items: center; gap: 0 26px; min-height: 54px; flex-wrap: wrap; }
.brand { display: flex; align-items: center; gap: 8px; font-weight: 700; font-size: 17px; color: var(--ink); }
.brand svg { width: 26px; color: var(--accent); }
.top form { margin-left: auto; display: flex; align-items: center; gap: 10px; }
.tabs { display: flex; gap: 22px; overflow-x: auto; }
.tabs a { color: var(--soft); padding: 9px 0; border-bottom: 2px solid transparent; white-space: nowrap; font-weight: 500; outline-offset: -2px; }
.top .tabs a { padding: 16px 0 14px; }
main .tabs { box-shadow: inset 0 -1px var(--line); }
.tabs a:hover, .tabs a[aria-current] { color: var(--ink); text-decoration: none; }
.tabs a[aria-current] { border-color: var(--accent); }
main { padding-block: 26px 56px; outline: none; }
main, .stack { display: grid; gap: 18px; grid-template-columns: minmax(0, 1fr); align-content: start; }
.stack { gap: 10px; }
.row { display: flex; align-items: center; gap: 8px 12px; flex-wrap: wrap; }
.spread { justify-content: space-between; }
.crumbs { font-size: 13px; color: var(--soft); margin-bottom: 4px; }
.crumbs a::after { content: "/"; display: inline-block; margin: 0 8px; color: var(--soft); }
.crumbs a:last-child::after { content: none; }
header > p { margin-top: 4px; }

.card { background: var(--card); border: 1px solid var(--line); border-radius: 12px; padding: 18px 20px; min-width: 0; }
.cards { display: grid; gap: 18px; grid-template-columns: repeat(auto-fill, minmax(min(330px, 100%), 1fr)); }
.cards .card { display: flex; flex-direction: column; gap: 12px; }
.cards .card > :last-child { margin-top: auto; }
.cards h2 a { color: var(--ink); }
.pair { display: grid; gap: 18px; grid-template-columns: repeat(auto-fit, minmax(min(420px, 100%), 1fr)); }
.empty { text-align: center; padding: 44px 20px; display: grid; gap: 12px; justify-items: center; }
.empty p { color: var(--soft); max-width: 58ch; }
.empty > svg { width: 56px; color: var(--accent); }
.narrow { width: min(480px, 100%); margin: 7vh auto 0; }
.figures { display: grid; grid-template-columns: repeat(auto-fit, minmax(130px, 1fr)); gap: 14px 20px; }
.figures dt { color: var(--soft); font-size: 13px; }
.figures dd, .big { font-size: 25px; font-weight: 650; letter-spacing: -.02em; font-variant-numeric: tabular-nums; }
.figures dd.bad { color: var(--bad); }
.facts { display: grid; grid-template-columns: minmax(90px, max-content) minmax(0, 1fr); gap: 7px 24px; }
.facts dt { color: var(--soft); max-width: 34vw; }
.facts > * { overflow-wrap: anywhere; }
.note { border-left: 4px solid var(--tone); }
.good { --tone: var(--good); --wash: var(--good-wash); }
.bad { --tone: var(--bad); --wash: var(--bad-wash); }
.warn { --tone: var(--warn); --wash: var(--warn-wash); }
.busy { --tone: var(--accent); --wash: var(--accent-wash); }
.idle { --tone: var(--soft); --wash: var(--sunk); }
.toned { color: var(--tone); }
.badge { display: inline-flex; align-items: center; gap: 6px; padding: 2px 10px; border-radius: 99px; white-space: nowrap;
  font-size: 12.5px; font-weight: 600; color: var(--tone); background: var(--wash); }
.badge::before { content: ""; width: 7px; height: 7px; border-radius: 50%; background: currentColor; }
@media (prefers-reduced-motion: no-preference) { .badge.busy::before { animation: pulse 1s infinite alternate; } }
@keyframes pulse { to { opacity: .25; } }
.fix { background: var(--good-wash); border-radius: 8px; padding: 10px 14px; }
.fix code { background: var(--card); }

button, .button, input, select { font: inherit; color: var(--ink); background: var(--card); border: 1px solid var(--line);
  border-radius: 8px; padding: 7px 13px; min-height: 38px; max-width: 100%; }
input, select { border-color: color-mix(in srgb, var(--soft) 60%, transparent); }
button, .button { cursor: pointer; font-weight: 550; display: inline-block; white-space: nowrap; }
button:hover, .button:hover { border-color: var(--accent); text-decoration: none; }
button:disabled { opacity: .6; cursor: progress; }
.primary { background: var(--accent); border-color: var(--accent); color: var(--on-accent); }
.quiet { border-color: transparent; background: none; color: var(--soft); padding-inline: 6px; }
label { display: grid; gap: 3px; font-size: 13px; color: var(--soft); }
label input, label select { font-size: 15px; width: 100%; }
.grow { flex: 1 1 220px; min-width: 0; }
.ends { align-items: end; }
input.code { font-family: var(--mono); font-size: 14px; }

.scroll { padding: 0; overflow-x: auto; position: relative; }
table { width: 100%; border-collapse: collapse; font-size: 14px; }
th { text-align: left; font-size: 12.5px; font-weight: 600; color: var(--soft); white-space: nowrap; }
th, td { padding: 9px 14px; vertical-align: baseline; }
td { border-top: 1px solid var(--line); font-variant-numeric: tabular-nums; overflow-wrap: break-word; }
td time, .nowrap { white-space: nowrap; }
tbody tr:hover { background: color-mix(in srgb, var(--sunk) 55%, transparent); }
.number { text-align: right; }
.clip { display: block; max-width: 30ch; overflow: hidden; text-overflow: ellipsis; white-space: nowrap; }
.prose { display: block; min-width: 26ch; overflow-wrap: anywhere; }

.trend { width: 100%; height: 64px; display: block; overflow: visible; }
.trend.tall { height: 120px; }
.trend rect { fill: var(--tone); opacity: .8; }
.trend a:hover rect, .trend a:focus rect { opacity: 1; }
.trend .slot { fill: var(--sunk); }
.trend line { stroke: var(--ink); stroke-dasharray: 4 4; opacity: .65; }
progress { width: 100%; height: 8px; appearance: none; border: 0; border-radius: 4px; overflow: hidden; background: var(--sunk); display: block; }
progress::-webkit-progress-bar { background: var(--sunk); }
progress::-webkit-progress-value { background: var(--accent); }
progress::-moz-progress-bar { background: var(--accent); }
.window { height: 560px; border: 1px solid var(--line); border-radius: 8px; overflow: hidden; }
.window:focus-within { border-color: var(--accent); }
iframe { width: 100%; height: 100%; border: 0; background: #fff; display: block; }
@media (min-width: 906px) {
  .pair > :not(:only-child) iframe { width: 160%; height: 160%; scale: .625; transform-origin: 0 0; }
}
td button { min-height: 0; padding: 2px 10px; }
.source { height: 560px; overflow: auto; padding: 8px 0; counter-reset: line; font-size: 12px; }
.source > span { display: block; padding: 0 10px 0 52px; position: relative; min-height: 1.55em; }
.source > span::before { counter-increment: line; content: counter(line); position: absolute; left: 0; width: 40px; text-align: right; color: var(--soft); }
.source > .differs { background: var(--wash); box-shadow: inset 3px 0 var(--tone); }
.matches { margin: 0; padding-left: 26px; max-height: 150px; overflow: auto; overflow-wrap: anywhere; }

@media (max-width: 640px) {
  .top > div, main { padding-inline: 14px; }
  .top > div { padding-top: 6px; }
  .top .tabs { order: 3; width: 100%; }
  .top .tabs a { padding: 8px 0; }
  h1 { font-size: 22px; }
  .card:not(.scroll) { padding-inline: 14px; }
  .figures { grid-template-columns: repeat(3, 1fr); gap: 12px; }
  .figures dd { font-size: 20px; }
  .tabs { gap: 16px; }
  .window, .source { height: 420px; }
  .stacks thead { display: none; }
  .stacks tr { display: grid; gap: 4px; padding: 12px 14px; }
  .stacks tr + tr { border-top: 1px solid var(--line); }
  .stacks td { display: block; position: relative; border: 0; padding: 0 0 0 104px; min-width: 0; text-align: left; }
  .stacks td::before { content: attr(data-label); position: absolute; left: 0; color: var(--soft); font-size: 13px; }
  .stacks td:empty { display: none; }
  .stacks .prose { min-width: 0; }
}
`;
