// The page's style sheet, in light and dark.
export const STYLE = `
:root { color-scheme: light dark; --page: #f6f7f9; --card: #fff; --sunk: #f0f2f5; --line: #dce0e6; --ink: #1b2028;
  --dim: #5d6775; --accent: #2f62d8; --good: #17784a; --bad: #c62f3a; --held: #96620a;
  --read: #a9c3f2; --write: #7b57cf; --input: #2f62d8; --output: #e2842a; }
@media (prefers-color-scheme: dark) { :root { --page: #101318; --card: #191d24; --sunk: #11151b; --line: #2d343f;
  --ink: #e3e7ed; --dim: #98a2b1; --accent: #7aa5ff; --good: #52c78d; --bad: #ff7b84; --held: #e5b452;
  --read: #39527f; --write: #b294f5; --input: #7aa5ff; --output: #f2a457; } }
* { box-sizing: border-box; }
body { max-width: 68rem; margin: 0 auto; padding: 2rem 1rem 4rem; background: var(--page); color: var(--ink);
  font: 15px/1.5 system-ui, sans-serif; overflow-wrap: anywhere; }
header h1 { margin: .2rem 0 .5rem; font-size: 1.5rem; line-height: 1.25; }
header p { margin: 0; }
main > h2 { margin: 2rem 0 .75rem; font-size: 1.1rem; }
section > h3 { margin: 0 0 .3rem; font-size: .85rem; }
.call h4 { margin: .6rem .75rem .2rem; font-size: .75rem; color: var(--dim); }
small, .dim, dt, .axis, .scale, .legend { color: var(--dim); font-size: .8rem; font-weight: 400; }
dl { display: grid; grid-template-columns: repeat(auto-fit, minmax(8.5rem, 1fr)); gap: .75rem; margin: 1.25rem 0 0; }
dd { margin: 0; font-size: 1.2rem; font-weight: 600; font-variant-numeric: tabular-nums; }
dl div, figure, section { padding: .75rem 1rem; border: 1px solid var(--line); border-radius: 10px; background: var(--card); }
figure { margin: .75rem 0 0; min-width: 0; }
figcaption { display: flex; flex-wrap: wrap; justify-content: space-between; align-items: baseline; gap: 0 1rem; margin-bottom: 1rem; }
.charts { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(24rem, 100%), 1fr)); gap: 0 .75rem; }
.legend { display: flex; flex-wrap: wrap; gap: 0 .75rem; }
.legend i { display: inline-block; width: .65em; height: .65em; margin-right: .3em; border-radius: 2px; background: var(--tone); }
.plot { display: grid; grid-template-columns: max-content 1fr; gap: .3rem .6rem; }
.plot svg { width: 100%; height: 10rem; overflow: visible; }
.scale { display: flex; flex-direction: column; justify-content: space-between; margin: -.6rem 0; text-align: right; }
.axis { grid-column: 2; display: flex; justify-content: space-between; white-space: nowrap; }
.lanes { display: grid; grid-template-columns: fit-content(30%) 1fr; gap: .35rem .75rem; align-items: center; }
.lanes svg { width: 100%; height: 1rem; border-radius: 3px; background: var(--sunk); }
.lane { display: flex; justify-content: space-between; gap: .6rem; min-width: 0; font-size: .8rem; white-space: nowrap; }
.lane span, summary b, summary code { overflow: hidden; text-overflow: ellipsis; white-space: nowrap; }
line { stroke: var(--line); }
rect { fill: var(--tone); }
svg a:hover { opacity: .65; }
.good { --tone: var(--good); } .bad { --tone: var(--bad); } .held { --tone: var(--held); }
.read, .model { --tone: var(--read); } .write { --tone: var(--write); } .input, .cost { --tone: var(--input); }
.output { --tone: var(--output); }
.tag { flex: none; padding: 0 .55em; border: 1px solid var(--tone); border-radius: 1em; color: var(--tone);
  font-size: .78rem; font-weight: 600; white-space: nowrap; }
section { margin-bottom: .6rem; content-visibility: auto; contain-intrinsic-size: auto 6rem; }
.user { border-left: 4px solid var(--accent); }
.user > h3 { color: var(--accent); }
.aside { border-style: dashed; background: none; color: var(--dim); }
.plain { max-height: 30rem; overflow: auto; white-space: pre-wrap; }
:target { outline: 2px solid var(--accent); scroll-margin: 4rem; }
pre, code { font: .82rem/1.45 ui-monospace, Menlo, Consolas, monospace; }
pre { margin: .5rem 0; padding: .5rem .75rem; max-height: 30rem; overflow: auto; border-radius: 6px;
  background: var(--sunk); white-space: pre-wrap; }
.prose :is(p, ul, ol, table, blockquote) { margin: .4rem 0; }
.prose :is(h1, h2, h3, h4) { margin: .7rem 0 .3rem; font-size: 1.05rem; }
.prose blockquote { padding-left: .75rem; border-left: 3px solid var(--line); color: var(--dim); }
table { border-collapse: collapse; }
th, td { padding: .2rem .6rem; border: 1px solid var(--line); }
summary { cursor: pointer; }
.thinking { color: var(--dim); font-size: .85rem; }
.call { margin-top: .4rem; border: 1px solid var(--line); border-radius: 8px; }
.call > summary { display: flex; align-items: baseline; gap: .6rem; padding: .35rem .75rem; font-size: .9rem; }
.call > summary::before { content: "▸"; color: var(--dim); }
.call[open] > summary::before { content: "▾"; }
summary code { flex: 1; color: var(--dim); }
summary small { flex: none; }
.call > p { margin: 0 .75rem .4rem; }
.call > :is(pre, img) { margin: 0 .75rem .75rem; max-width: calc(100% - 1.5rem); }
.nested { margin-left: .9rem; padding-left: .75rem; border-left: 2px solid var(--line); }
`;
