// usage: node flamegraph.js CHECK PAGE
// Uses a flame graph as a person would. The page's `view` tells which boxes are on its canvas, and where.
/* global view, canvas, ROW_PX */
"use strict";
const assert = require("node:assert/strict");
const { Browser } = require("./browser.js");

const text = (page, id) => page.evaluate((name) => document.getElementById(name).innerText, id);
const rows = (page) => page.evaluate(() => view.rows.map((row) => row.map(({ box }) => box.func?.name ?? "all")));
const names = async (page) => (await rows(page)).flat();

function placeOf(page, name) {
  return page.evaluate((wanted) => {
    const { box, x, width } = view.rows.flat().find((placed) => placed.box.func?.name === wanted);
    const corner = canvas.getBoundingClientRect();
    const inner = { x: Math.round(x + width) - 4, y: (box.depth + 0.5) * ROW_PX };
    const colour = [...canvas.getContext("2d").getImageData(inner.x, inner.y, 1, 1).data];
    return { x: corner.left + inner.x, y: corner.top + inner.y, width, colour };
  }, name);
}

function chooseThreads(page, start) {
  return page.evaluate((wanted) => {
    const select = document.getElementById("threads");
    select.value = [...select.options].find((option) => option.text.startsWith(wanted)).value;
    select.dispatchEvent(new Event("change", { bubbles: true }));
  }, start);
}

const checks = {
  // Of ten samples of `pool 8 3 1`.
  async controls(page) {
    const whole = await placeOf(page, "on_epoll");
    await page.hover(whole);
    assert.match(await text(page, "details"), /^on_epoll\n.*pool\.c\n.*pool\n+total\s+20\.0%\s+20 samples/);

    await page.click(whole);
    assert.ok((await placeOf(page, "on_epoll")).width > 4.9 * whole.width, "a click zooms");
    assert.ok(!(await names(page)).includes("on_pipe"));
    await page.press("Escape");
    assert.equal((await placeOf(page, "on_epoll")).width, whole.width);
    await page.press("ArrowDown");
    await page.press("Enter");
    assert.ok(!(await names(page)).includes("main"), "the keys zoom into the widest stack");
    await page.clickOn("#reset");

    await page.press("/");
    await page.type("/^on_(epoll|pipe)$|^epoll_wait/");
    assert.equal(await text(page, "matched"), "40.0% matched");
    assert.notDeepEqual((await placeOf(page, "on_epoll")).colour, whole.colour);

    await page.clickOn("[value=running] + span");
    assert.deepEqual((await names(page)).filter((name) => name.startsWith("on_")), ["on_cpu"]);
    await page.clickOn("[value=waiting] + span");
    assert.ok(!(await names(page)).includes("on_cpu"));
    await page.clickOn("[value=all] + span");

    await chooseThreads(page, "poller ·");
    assert.equal(await text(page, "matched"), "100.0% matched");
    await page.clickOn("[value=inverted] + span");
    assert.deepEqual((await names(page)).slice(0, 7), ["all", "epoll_wait", "on_epoll", "dive", "dive", "dive", "worker"]);

    const light = await placeOf(page, "dive");
    await page.prefer("dark");
    await page.evaluate(() => {});
    assert.notDeepEqual((await placeOf(page, "dive")).colour, light.colour);
    await page.clickOn("#theme");
    assert.deepEqual((await placeOf(page, "dive")).colour, light.colour);
  },

  // Of `profiled jit`.
  async names(page) {
    const name = "</script>;<b id=injected>\\x1b[2J 42";
    await page.hover(await placeOf(page, name));
    assert.ok((await text(page, "details")).startsWith(name));
    assert.equal(await page.evaluate(() => document.getElementById("injected")), null);
  },

  // Of `profiled mazes`. What keeps the page smooth is that its work follows the window, not the profile.
  async large(page) {
    assert.ok((await page.evaluate(() => view.stacks.length)) >= 50000);
    for (const choice of ["inverted", "callers"]) {
      await page.clickOn(`[value=${choice}] + span`);
      assert.ok((await rows(page)).every((row) => row.length <= 2400));
      await page.click(await placeOf(page, "north"));
      assert.equal(await page.evaluate(() => view.zoomed.func.name), "north");
    }
    assert.ok((await page.evaluate(() => document.querySelectorAll("body :not(option)").length)) < 100);
  },

  // Of a recursion 100,000 calls deep.
  async deep(page) {
    await page.evaluate(() => document.getElementById("scroller").scrollTo(0, 50000 * ROW_PX));
    await page.hover({ x: 1000, y: 300 });
    assert.match(await text(page, "details"), /^dive\n/);
  },
};

async function main([check, path]) {
  const page = await Browser.start();
  try {
    await page.prefer("light");
    await page.open(path);
    await checks[check](page);
    assert.deepEqual(page.problems, []);
    assert.equal(page.requests.length, 1, "the page loads nothing else");
  } finally {
    await page.close();
  }
}

main(process.argv.slice(2));
