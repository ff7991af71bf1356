// The page's charts, as inline SVG. Their size has a bound, however long the run.
import { dollars, duration } from "../../terminal/print.ts";
import { html, type Markup } from "./markup.ts";
import type { CallEntry, Turn } from "./story.ts";
import { STATUS } from "./words.ts";

const MOST_BARS = 100;
const MOST_LANES = 12;
/** How many marks fit side by side in a lane of the timeline. */
const SLOTS = 300;

interface Series {
  name: string;
  kind: string;
  of(turn: Turn): number;
}

const TOKENS: Series[] = [
  { name: "cache read", kind: "read", of: ({ usage }) => usage.cacheRead },
  { name: "cache write", kind: "write", of: ({ usage }) => usage.cacheWrite },
  { name: "input", kind: "input", of: ({ usage }) => usage.input },
  { name: "output", kind: "output", of: ({ usage }) => usage.output },
];
const COST: Series[] = [{ name: "cost", kind: "cost", of: (turn) => turn.costUsd }];

const percent = (share: number) => `${(100 * share).toFixed(2)}%`;
const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);

export function usageCharts(turns: Turn[]): Markup {
  const count = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
  return html`<div class="charts">${[
    barChart("Tokens per turn", turns, TOKENS, count.format),
    barChart("Cost per turn", turns, COST, dollars),
  ]}</div>`;
}

function barChart(title: string, turns: Turn[], series: Series[], format: (value: number) => string): Markup {
  const size = Math.ceil(turns.length / MOST_BARS);
  const groups = Array.from({ length: Math.ceil(turns.length / size) }, (_, i) => {
    const some = turns.slice(i * size, (i + 1) * size);
    const means = series.map(({ of }) => sum(some.map(of)) / some.length);
    return { first: i * size + 1, last: i * size + some.length, means };
  });
  const top = Math.max(...groups.map(({ means }) => sum(means)));
  const step = 1 / groups.length;
  const width = Math.min(step * 0.8, 0.12);
  const bars = groups.map(({ first, last, means }, i) => {
    const name = first === last ? `Turn ${first}` : `Turns ${first} to ${last}, mean`;
    const figures = series.map((one, s) => `${one.name} ${format(means[s] ?? 0)}`).join(", ");
    const stack = series.map(({ kind }, s) => {
      const [y, height] = [1 - sum(means.slice(0, s + 1)) / (top || 1), (means[s] ?? 0) / (top || 1)];
      return html`<rect class="${kind}" x="${percent((i + 0.5) * step - width / 2)}" y="${percent(y)}" width="${percent(width)}" height="${percent(height)}"/>`;
    });
    return html`<a href="#turn-${first}"><title>${name}: ${figures}</title>${stack}</a>`;
  });
  return html`<figure><figcaption><b>${title}</b>${series.length > 1 && legend(series)}</figcaption>
<div class="plot"><div class="scale">${[top, top / 2, 0].map((value) => html`<span>${format(value)}</span>`)}</div>
<svg aria-label="${title}"><line x2="100%"/><line x2="100%" y1="50%" y2="50%"/><line x2="100%" y1="100%" y2="100%"/>${bars}</svg>
<div class="axis"><span>turn 1</span>${size > 1 && html`<span>${size}-turn means</span>`}<span>${turns.length}</span></div></div></figure>`;
}

function legend(keys: { name: string; kind: string }[]): Markup {
  return html`<span class="legend">${keys.map(({ name, kind }) => html`<span><i class="${kind}"></i>${name}</span>`)}</span>`;
}

interface Span {
  startMs: number;
  tookMs: number;
  kind: string;
  title: string;
  anchor: string;
}

export function toneOf({ status }: CallEntry): "good" | "bad" | "held" {
  if (status === "ok") return "good";
  return status === "error" || status === "invalid" || status === "unknown" ? "bad" : "held";
}

/** A lane for the model, and one for each of the busiest tools. */
export function timeline(turns: Turn[], calls: CallEntry[], totalMs: number): Markup {
  const byTool = new Map<string, Span[]>();
  for (const call of calls) {
    const { tool, startMs, tookMs = 0 } = call;
    if (startMs === undefined) continue;
    const title = `${tool}: ${STATUS[call.status]}, ${duration(tookMs)}`;
    const spans = byTool.get(tool) ?? [];
    spans.push({ startMs, tookMs, kind: toneOf(call), title, anchor: `call-${call.id}` });
    byTool.set(tool, spans);
  }
  const busiest = [...byTool].sort(([, a], [, b]) => b.length - a.length);
  const rest = busiest.splice(MOST_LANES).flatMap(([, spans]) => spans);
  if (rest.length > 0) busiest.push(["other tools", rest]);
  const thinking = turns.map(({ startMs, tookMs, number }) => {
    const title = `Turn ${number}: ${duration(tookMs)}`;
    return { startMs, tookMs, kind: "model", title, anchor: `turn-${number}` };
  });
  const keys = [
    { name: "ok", kind: "good" },
    { name: "failed or unknown", kind: "bad" },
    { name: "not run", kind: "held" },
  ];
  return html`<figure><figcaption><b>Timeline</b>${legend(keys)}</figcaption><div class="lanes">
${[lane("model", thinking, totalMs), busiest.map(([name, spans]) => lane(name, spans, totalMs))]}
<div class="axis"><span>0</span><span>active time</span><span>${duration(totalMs)}</span></div></div></figure>`;
}

function lane(name: string, spans: Span[], totalMs: number): Markup {
  const share = (ms: number) => ms / (totalMs || 1);
  // Of the marks that would cover each other, the longest of each kind is drawn, and failures go on top.
  const drawn = new Map<string, Span>();
  for (const span of spans) {
    const key = `${span.kind} ${Math.floor(share(span.startMs) * SLOTS)}`;
    if (span.tookMs > (drawn.get(key)?.tookMs ?? -1)) drawn.set(key, span);
  }
  const marks = [...drawn.values()]
    .sort((a, b) => Number(a.kind !== "good") - Number(b.kind !== "good"))
    .map(({ startMs, tookMs, kind, title, anchor }) => {
      const width = Math.max(share(tookMs), (kind === "bad" ? 3 : 1.5) / SLOTS);
      return html`<a href="#${anchor}"><title>${title}</title><rect class="${kind}" x="${percent(Math.min(share(startMs), 1 - width))}" width="${percent(width)}" height="100%"/></a>`;
    });
  return html`<span class="lane" title="${name}"><span>${name}</span><small>${spans.length}</small></span><svg aria-label="${name}">${marks}</svg>`;
}
