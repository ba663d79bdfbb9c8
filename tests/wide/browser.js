// Drives headless Chromium through its debugging pipe, with real mouse and key events.
"use strict";
const { spawn } = require("node:child_process");
const fs = require("node:fs");
const { pathToFileURL } = require("node:url");

const FLAGS = [
  "--headless",
  "--remote-debugging-pipe",
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
  ...(process.getuid() === 0 ? ["--no-sandbox"] : []),
];

class Browser {
  problems = []; // exceptions and console errors of the page
  requests = [];
  #replies = new Map();
  #lastId = 0;
  #session;
  #child;
  #onLoad;

  static async start() {
    const browser = new Browser();
    await browser.#start();
    return browser;
  }

  async #start() {
    this.#child = spawn(process.env.CHROMIUM ?? "chromium", [...FLAGS, `--user-data-dir=${fs.mkdtempSync("browser")}`], {
      stdio: ["ignore", "ignore", "ignore", "pipe", "pipe"],
    });
    let pending = "";
    this.#child.stdio[4].setEncoding("utf8").on("data", (text) => {
      const messages = (pending + text).split("\0");
      pending = messages.pop();
      for (const message of messages) this.#receive(JSON.parse(message));
    });
    const { targetId } = await this.send("Target.createTarget", { url: "about:blank" });
    this.#session = (await this.send("Target.attachToTarget", { targetId, flatten: true })).sessionId;
    for (const domain of ["Page", "Runtime", "Log", "Network"]) await this.send(`${domain}.enable`);
    await this.resize(1200, 640);
  }

  #receive({ id, result, error, method, params }) {
    if (id) this.#replies.get(id)(result, error);
    if (method === "Page.loadEventFired") this.#onLoad?.();
    if (method === "Network.requestWillBeSent") this.requests.push(params.request.url);
    if (method === "Runtime.exceptionThrown") this.problems.push(params.exceptionDetails.exception.description);
    if (method === "Log.entryAdded" && params.entry.level === "error") this.problems.push(params.entry.text);
  }

  send(method, params = {}) {
    const id = ++this.#lastId;
    this.#child.stdio[3].write(`${JSON.stringify({ id, method, params, sessionId: this.#session })}\0`);
    return new Promise((resolve, reject) => {
      this.#replies.set(id, (result, error) => (error ? reject(new Error(error.message)) : resolve(result)));
    });
  }

  // The value of a function that runs in the page, once what is pending there has been drawn.
  async evaluate(run, ...values) {
    const expression = `new Promise(requestAnimationFrame).then(() => (${run})(...${JSON.stringify(values)}))`;
    const reply = await this.send("Runtime.evaluate", { expression, awaitPromise: true, returnByValue: true });
    if (reply.exceptionDetails) throw new Error(reply.exceptionDetails.exception.description);
    return reply.result.value;
  }

  async open(path) {
    const loaded = new Promise((resolve) => (this.#onLoad = resolve));
    await this.send("Page.navigate", { url: pathToFileURL(path).href });
    await loaded;
  }

  resize(width, height) {
    return this.send("Emulation.setDeviceMetricsOverride", { width, height, deviceScaleFactor: 1, mobile: false });
  }

  prefer(scheme) {
    return this.send("Emulation.setEmulatedMedia", { features: [{ name: "prefers-color-scheme", value: scheme }] });
  }

  hover({ x, y }) {
    return this.send("Input.dispatchMouseEvent", { type: "mouseMoved", x, y });
  }

  async click({ x, y }) {
    for (const type of ["mousePressed", "mouseReleased"]) {
      await this.send("Input.dispatchMouseEvent", { type, x, y, button: "left", clickCount: 1 });
    }
  }

  async clickOn(selector) {
    const { x, y } = await this.evaluate((s) => document.querySelector(s).getBoundingClientRect().toJSON(), selector);
    await this.click({ x: x + 8, y: y + 8 });
  }

  press(key) {
    return this.send("Input.dispatchKeyEvent", { type: "keyDown", key });
  }

  type(text) {
    return this.send("Input.insertText", { text });
  }

  async screenshot(path) {
    await this.evaluate(() => {});
    fs.writeFileSync(path, (await this.send("Page.captureScreenshot")).data, "base64");
  }

  close() {
    this.#session = undefined;
    this.send("Browser.close");
    return new Promise((resolve) => this.#child.on("exit", resolve));
  }
}

module.exports = { Browser };
