// `show --html` in Chromium, which must be on PATH. SCREENSHOTS=folder keeps pictures of each page.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { type Browser, chromium } from "playwright-core";
import { afterAll, beforeAll, expect, test } from "vitest";
import { standIn, text, use } from "../support/api/vitest.ts";
import { project } from "../support/cli.ts";
import { reply, storeRun } from "../support/record.ts";
import { listen, scripted } from "../support/servers/index.ts";

let browser: Browser;
beforeAll(async () => {
  const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  browser = await chromium.launch({ executablePath });
});
afterAll(() => browser?.close());

async function open(place, name) {
  const path = (await place.cli("show", "--html", "--json")).json.path;
  const page = await browser.newPage({ viewport: { width: 1100, height: 1500 } });
  const complaints = [];
  page.on("console", (message) => complaints.push(message.text()));
  await page.goto(pathToFileURL(path).href);
  /** Gives the page's background in each scheme, having checked that it fits each width. */
  const look = async () => {
    const backgrounds = [];
    for (const [colorScheme, width] of [
      ["light", 1100],
      ["dark", 1100],
      ["light", 380],
    ]) {
      await page.emulateMedia({ colorScheme });
      await page.setViewportSize({ width, height: 1500 });
      expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBeLessThanOrEqual(width);
      backgrounds.push(await page.evaluate(() => getComputedStyle(document.body).backgroundColor));
      if (process.env.SCREENSHOTS)
        await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}-${colorScheme}-${width}.png`) });
    }
    return backgrounds;
  };
  return { page, complaints, look };
}

test("hostile text in the task, names, arguments, results and replies stays text", async () => {
  const fetched = [];
  const { origin } = await listen((request, response) => response.end(String(fetched.push(request.url))));
  const hostile = `</title></pre>"'><script>window.ran=1</script><img src="${origin}/i" onerror="window.ran=1">`;
  const name = `x"><svg onload="window.ran=1">`;
  const tools = {
    echo: ({ say }) => say,
    dot: () => ({
      content: [
        {
          type: "image",
          mimeType: "image/png",
          data: "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==",
        },
      ],
    }),
    [name]: (_, { fail }) => fail(-32000, "<b>no</b>"),
  };
  const api = await standIn([
    [text("I will **look** first."), use("s__echo", { say: hostile, [hostile]: 1 }), use("s__dot")],
    use("run_code", {
      code: `await call("s.echo", { say: "inner" });\nawait call(${JSON.stringify(`s.${name}`)}, {});`,
    }),
    `## Found\n\n| a | b |\n|---|---|\n| 1 | ${hostile} |\n\n![x](${origin}/m) [y](javascript:window.ran=1)\n\n<pre><iframe src="${origin}/f">\n\n\`\`\`"><script>\n${hostile}\n\`\`\``,
  ]);
  const place = project(
    { mcpServers: { s: scripted({ tools }).entry }, permissions: { allow: ["s.*"] } },
    { api },
  );
  expect((await place.cli("run", hostile)).code).toBe(0);
  const { page, complaints, look } = await open(place, "hostile");

  await page.locator(".call > summary").first().click();
  expect(await page.locator(".call pre").nth(1).innerText()).toBe(hostile);
  expect(await page.locator("h1").innerText()).toBe(hostile);
  expect(await page.locator(".nested b").allTextContents()).toEqual(["s.echo", `s.${name}`]);
  expect(await page.locator(".prose strong").textContent()).toBe("look");
  expect(await page.locator("script, iframe, [onload], [onerror], a:not([href^='#'])").count()).toBe(0);
  expect(await page.locator("img").evaluateAll((all) => all.map((one) => one.naturalWidth))).toEqual([1]);
  expect(await page.locator("[aria-label='Cost per turn'] a").count()).toBe(3);
  const [light, dark] = await look();
  expect(light).not.toBe(dark);
  expect(complaints).toEqual([]);

  // Were the escaping ever to fail, the policy would still hold.
  await page.evaluate((markup) => {
    document.body.append(document.createRange().createContextualFragment(markup));
    return document.body
      .querySelector(":scope > img")
      .decode()
      .catch(() => {});
  }, hostile);
  expect([await page.evaluate(() => window.ran), fetched]).toEqual([undefined, []]);
});

test("2,000 turns give charts of a bounded size, in which one failure still shows", async () => {
  const place = project(undefined);
  const facts = Array.from({ length: 2000 }, (_, i) => {
    const [id, tool] = [
      `c${i}`,
      ["files.read", "files.search", "tracker.update_issue"][Math.floor(i / 90) % 3],
    ];
    const usage = {
      input: 900,
      output: 400 + (i % 7) * 300,
      cacheWrite: 3000,
      cacheRead: (i % 700) * 120,
      webSearches: 0,
    };
    const content = [text(`Step ${i + 1}.`), { type: "tool_use", id, name: tool, input: { page: i } }];
    return [
      reply(content, { usage, costUsd: 0.01 + usage.cacheRead / 5e6, ms: 900 }),
      { type: "intent", id, tool, args: { page: i }, by: "a rule" },
      {
        type: "result",
        id,
        tool,
        status: i === 1234 ? "error" : "ok",
        content: [text("fine")],
        tookMs: 200,
        ms: 200,
      },
    ];
  }).flat();
  storeRun(place, "long", { facts, ending: { outcome: "done" } });
  const { page, look } = await open(place, "long");
  expect(await page.locator(".turn").count()).toBe(2000);
  expect(await page.locator("rect").count()).toBeLessThan(1500);
  await look();
  await page.setViewportSize({ width: 1100, height: 800 });
  await page.locator("rect.bad").click();
  expect(await page.locator(":target").textContent()).toContain("page: 1234");
});
