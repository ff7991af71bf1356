// A run as one web page. It has no script, and its policy lets it load nothing.

import { promptTokens } from "../../core/state.ts";
import { sha256 } from "../../platform/sha256.ts";
import { dollars, duration } from "../../terminal/print.ts";
import { briefArgs, cachedPercent, callFigures, describeArgs } from "../../terminal/report.ts";
import { timeline, toneOf, usageCharts } from "./charts.ts";
import { html, Markup, markdownWriter } from "./markup.ts";
import {
  type Aside,
  type CallEntry,
  callsOf,
  type ScriptEntry,
  type Story,
  type Turn,
  turnsOf,
} from "./story.ts";
import { STYLE } from "./style.ts";
import { asideTitle, excerpt, localTime, STATUS, turnFigures } from "./words.ts";

export function pageOf(story: Story, full: boolean): string {
  const hash = sha256(STYLE, "base64");
  const policy = `default-src 'none'; style-src 'sha256-${hash}'; img-src data:; base-uri 'none'; form-action 'none'`;
  const turns = turnsOf(story);
  const markdown = markdownWriter();
  const entries = story.entries.map((entry) => {
    if (entry.type === "script") return scriptOf(entry, full);
    return entry.type === "turn" ? turnOf(entry, markdown(entry.text), full) : asideOf(entry, full);
  });
  const calls = callsOf(story);
  return html`<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${story.task} · toolhelm</title><style>${new Markup(STYLE)}</style></head>
<body>${headerOf(story, turns)}
${turns.length > 0 && usageCharts(turns)}${turns.length + calls.length > 0 && timeline(turns, calls, story.seconds * 1000)}
<main><h2>Conversation</h2>${entries}</main></body></html>
`.source;
}

function headerOf(story: Story, turns: Turn[]): Markup {
  const { outcome, usage } = story;
  const tone =
    outcome === "done" ? "good" : ["paused", "limit", "queued", "running"].includes(outcome) ? "held" : "bad";
  const about = [
    `Run ${story.runId}`,
    localTime(story.startedAt),
    ...(story.dryRun ? ["dry run"] : []),
    callFigures(story),
    ...new Set(turns.map(({ model }) => model)),
  ];
  const figures = {
    Cost: dollars(story.costUsd),
    "Active time": duration(story.seconds * 1000),
    Turns: story.turns.toLocaleString("en"),
    Calls: story.calls.toLocaleString("en"),
    Tokens: (promptTokens(usage) + usage.output).toLocaleString("en"),
    Cached: `${cachedPercent(usage)}%`,
  };
  return html`<header><p class="dim">${about.join(" · ")}</p><h1>${story.task}</h1>
<p><span class="tag ${tone}">${outcome}</span> ${story.reason}</p>
<dl>${Object.entries(figures).map(([name, value]) => html`<div><dt>${name}</dt><dd>${value}</dd></div>`)}</dl></header>`;
}

const shortened = (text: string, full: boolean) => (full ? text : excerpt(text, 400, 20_000));

function asideOf(aside: Aside, full: boolean): Markup {
  return html`<section class="${aside.type === "user" ? "user" : "aside"}"><h3>${asideTitle(aside)}</h3><div class="plain">${shortened(aside.text, full)}</div></section>\n`;
}

function scriptOf({ calls }: ScriptEntry, full: boolean): Markup {
  return html`<section class="turn"><h3>Script</h3>${calls.map((call) => callOf(call, full))}</section>\n`;
}

function turnOf(turn: Turn, text: Markup, full: boolean): Markup {
  const thinking =
    turn.thinking &&
    html`<details class="thinking"><summary>Thinking</summary><div class="plain">${turn.thinking}</div></details>`;
  return html`<section class="turn" id="turn-${turn.number}"><h3>Turn ${turn.number} <small>${turnFigures(turn)}</small></h3>${thinking}<div class="prose">${text}</div>${turn.calls.map((call) => callOf(call, full))}</section>\n`;
}

function callOf(call: CallEntry, full: boolean): Markup {
  const args = describeArgs(call.args, full).join("\n");
  const result = call.result !== undefined && [
    html`<h4>${call.preview ? "Preview of a stored result (--full includes it all)" : "Result"}</h4>`,
    html`<pre>${shortened(call.result, full)}</pre>`,
  ];
  const images = call.images?.map(
    ({ type, data }) => html`<img alt="An image in the result" src="data:${type};base64,${data}">`,
  );
  return html`<details class="call" id="call-${call.id}"><summary><span class="tag ${toneOf(call)}">${STATUS[call.status]}</span><b>${call.tool}</b><code>${briefArgs(call.args)}</code><small>${call.tookMs !== undefined && duration(call.tookMs)}</small></summary>
<p class="dim">${[call.decision, call.id].filter(Boolean).join(" · ")}</p>${args && html`<h4>Arguments</h4><pre>${args}</pre>`}${result}${images}</details>${
    call.calls.length > 0 && html`<div class="nested">${call.calls.map((inner) => callOf(inner, full))}</div>`
  }`;
}
