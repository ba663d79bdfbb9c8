// The flame graph. Names come from the profiled program, so they reach the page only as text.
"use strict";

const ROW_PX = 20;
const THINNEST_PX = 0.5;
const FONT = '12px system-ui, "Segoe UI", "Liberation Sans", sans-serif';
const NONE = -1;

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const summary = data.summary;
const canvas = byId("graph");
const scroller = byId("scroller");
const controls = byId("controls");

// ---- The profile

const functions = data.functions.map(([name, parameters, module, file]) => ({
  name,
  fullName: name + parameters,
  module,
  file,
  isIncompleteRoot: module === null,
  tint: scatter(name),
  hue: scatter(module ?? ""),
  isMatch: false,
}));

const callCount = data.calls.length / 2;
const callerOf = (call) => data.calls[2 * call];
const functionOf = (call) => functions[data.calls[2 * call + 1]];

// The calls that each one makes, as linked lists. The place after the last call stands for the root.
const ROOT = callCount;
const parentOf = (call) => (callerOf(call) === NONE ? ROOT : callerOf(call));
const firstCallee = new Int32Array(callCount + 1).fill(NONE);
const nextSibling = new Int32Array(callCount);
for (let call = 0; call < callCount; call++) {
  nextSibling[call] = firstCallee[parentOf(call)];
  firstCallee[parentOf(call)] = call;
}

const tallies = [];
for (let i = 0; i < data.tallies.length; i += 4) {
  const [call, thread, isRunning, samples] = data.tallies.slice(i, i + 4);
  tallies.push({ call, thread, isRunning: isRunning === 1, samples });
}

// A number from -1 to 1 that depends only on the text, so that a function keeps its colour.
function scatter(text) {
  let hash = 7;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x9e3779b1) >>> 3;
  return (hash % 201) / 100 - 1;
}

// ---- The tree of boxes, made only as far as it is drawn

class Box {
  constructor(parent, func) {
    this.parent = parent;
    this.func = func; // null for the root
    this.depth = parent ? parent.depth + 1 : 0;
    this.start = 0; // in samples, from the left edge
    this.total = 0;
    this.running = 0;
    this.self = 0;
    this.arranged = null;
  }

  get mostlyWaits() {
    return 2 * this.running < this.total;
  }

  // Those that wait go to the right, below the cool part of this box. Otherwise the widest come first.
  get children() {
    if (!this.arranged) {
      this.arranged = this.findChildren();
      this.arranged.sort(
        (a, b) => a.mostlyWaits - b.mostlyWaits || b.total - a.total || (a.func.name < b.func.name ? -1 : 1),
      );
      let start = this.start;
      for (const child of this.arranged) {
        child.start = start;
        start += child.total;
      }
    }
    return this.arranged;
  }
}

class TopDownBox extends Box {
  constructor(parent, call, sums) {
    super(parent, parent && functionOf(call));
    Object.assign(this, { call, sums, total: sums.total[call], running: sums.running[call], self: sums.self[call] });
  }

  findChildren() {
    const children = [];
    for (let call = firstCallee[this.call]; call !== NONE; call = nextSibling[call]) {
      if (this.sums.total[call] > 0) children.push(new TopDownBox(this, call, this.sums));
    }
    return children;
  }
}

class InvertedBox extends Box {
  stacks = [];
  nextCalls = []; // for each stack, the call that comes below this box

  follow(stack, nextCall) {
    this.total += stack.total;
    this.running += stack.running;
    this.stacks.push(stack);
    this.nextCalls.push(nextCall);
  }

  findChildren() {
    const children = new Map();
    this.nextCalls.forEach((call, i) => {
      if (call === NONE) return;
      const func = functionOf(call);
      if (!children.has(func)) children.set(func, new InvertedBox(this, func));
      children.get(func).follow(this.stacks[i], callerOf(call));
    });
    this.stacks = this.nextCalls = null;
    return [...children.values()];
  }
}

function selectStacks(wanted) {
  const stacks = new Map();
  for (const { call, isRunning, samples } of tallies.filter(wanted)) {
    if (!stacks.has(call)) stacks.set(call, { call, total: 0, running: 0 });
    const stack = stacks.get(call);
    stack.total += samples;
    if (isRunning) stack.running += samples;
  }
  return [...stacks.values()];
}

// A caller comes before its calls in the data, so no walk here needs recursion.
function buildTopDown(stacks) {
  const [total, running, self] = Array.from({ length: 3 }, () => new Float64Array(callCount + 1));
  for (const stack of stacks) {
    total[stack.call] = self[stack.call] = stack.total;
    running[stack.call] = stack.running;
  }
  for (let call = callCount - 1; call >= 0; call--) {
    total[parentOf(call)] += total[call];
    running[parentOf(call)] += running[call];
  }
  return new TopDownBox(null, ROOT, { total, running, self });
}

function buildInverted(stacks) {
  const root = new InvertedBox(null, null);
  for (const stack of stacks) root.follow(stack, stack.call);
  for (const innermost of root.children) innermost.self = innermost.total;
  return root;
}

// ---- What is shown

const view = { stacks: [], root: null, zoomed: null, pointed: null, rows: [], palette: null, isSearching: false };
const threadChoices = [];

function rebuild() {
  const threads = threadChoices[byId("threads").value];
  const state = controls.elements.state.value;
  view.stacks = selectStacks(
    (tally) => threads.has(tally.thread) && (state === "all" || tally.isRunning === (state === "running")),
  );
  view.root = controls.elements.view.value === "inverted" ? buildInverted(view.stacks) : buildTopDown(view.stacks);
  scroller.scrollTop = 0;
  zoom(view.root);
  search();
}

function zoom(box) {
  view.zoomed = box;
  byId("reset").disabled = box === view.root;
  point(null);
  layOut();
}

// Finds the boxes that are wide enough to see, by row and from left to right. The others leave a band below
// their parent, so that their time does not pass for the parent's own.
function layOut() {
  const width = byId("extent").clientWidth;
  const scale = width / view.zoomed.total;
  view.rows = [];
  for (let box = view.zoomed; box; box = box.parent) view.rows.push([{ box, x: 0, width, bands: [] }]);
  view.rows.reverse();
  for (let row = view.rows.at(-1); ; ) {
    const next = [];
    for (const parent of row) {
      for (const box of parent.box.children) {
        const placed = { box, x: (box.start - view.zoomed.start) * scale, width: box.total * scale, bands: [] };
        if (placed.width >= THINNEST_PX) next.push(placed);
        else (parent.bands[Number(box.mostlyWaits)] ??= { x: placed.x, width: 0 }).width += placed.width;
      }
    }
    if (next.length === 0) break;
    view.rows.push((row = next));
  }
  byId("extent").style.height = `${Math.max((view.rows.length + 1) * ROW_PX, scroller.clientHeight)}px`;
  requestDraw();
}

function matcher(query) {
  const pattern = /^\/(.+)\/$/.exec(query);
  if (!pattern) return (name) => name.toLowerCase().includes(query.toLowerCase());
  try {
    const expression = new RegExp(pattern[1]);
    return (name) => expression.test(name);
  } catch {
    return null;
  }
}

function search() {
  const query = byId("search").value;
  const matches = query ? matcher(query) : null;
  view.isSearching = matches !== null;
  for (const func of functions) func.isMatch = view.isSearching && matches(func.fullName);

  const isWithinMatch = new Uint8Array(callCount + 1);
  for (let call = 0; call < callCount; call++) {
    isWithinMatch[call] = functionOf(call).isMatch || isWithinMatch[parentOf(call)];
  }
  const matched = view.stacks.reduce((sum, stack) => sum + (isWithinMatch[stack.call] ? stack.total : 0), 0);
  const outcome = view.isSearching ? `${percent(matched, view.root.total)} matched` : "not a regular expression";
  byId("matched").textContent = query ? outcome : "";
  requestDraw();
}

// ---- Drawing

function shade([hue, saturation, lightness], func = { hue: 0, tint: 0 }) {
  return `hsl(${hue + 9 * func.hue + 6 * func.tint} ${saturation}% ${lightness + 4 * func.tint}%)`;
}

function setTheme(name) {
  document.documentElement.dataset.theme = name;
  const style = getComputedStyle(document.documentElement);
  const read = (property) => style.getPropertyValue(`--${property}`).trim();
  view.palette = {};
  for (const key of ["faint", "neutral", "incomplete", "frame-text"]) view.palette[key] = read(key);
  for (const key of ["running", "waiting", "match"]) {
    view.palette[key] = read(key).split(" ").map(Number);
    document.querySelector(`.key.${key}`).style.setProperty("--swatch", shade(view.palette[key]));
  }
  requestDraw();
}

function fitText(context, text, width) {
  text = text.slice(0, width / 3); // no character is narrower
  const full = context.measureText(text).width;
  if (full <= width) return text;
  let length = Math.floor((text.length * width) / full);
  while (length > 1 && context.measureText(`${text.slice(0, length)}…`).width > width) length--;
  return length > 1 ? `${text.slice(0, length)}…` : "";
}

// The running share of a box is warm, from its left; the waiting share is cool.
function fillBox(context, box, x, y, width) {
  const { func } = box;
  const { palette } = view;
  const fill = (colour, from, to, corners) => {
    if (to <= from) return;
    context.fillStyle = colour;
    if (to - from < 6) return context.fillRect(x + from, y, to - from, ROW_PX - 1);
    context.beginPath();
    context.roundRect(x + from, y, to - from, ROW_PX - 1, corners);
    context.fill();
  };
  if (!func) return fill(palette.neutral, 0, width, 3);
  if (func.isMatch) return fill(shade(palette.match), 0, width, 3);
  if (func.isIncompleteRoot) return fill(palette.incomplete, 0, width, 3);
  const split = (width * box.running) / box.total;
  fill(shade(palette.running, func), 0, split, split < width ? [3, 0, 0, 3] : 3);
  fill(shade(palette.waiting, func), split, width, split > 0 ? [0, 3, 3, 0] : 3);
}

function drawBox(context, { box, x, width, bands }, y) {
  const inner = width > 3 ? width - 1 : width * 0.8;
  const isFaded = box.depth < view.zoomed.depth || (view.isSearching && box.func && !box.func.isMatch);
  context.globalAlpha = isFaded ? 0.45 : 1;
  fillBox(context, box, x, y, inner);
  context.globalAlpha = isFaded ? 0.75 : 1;
  if (width > 26) {
    context.fillStyle = view.palette["frame-text"];
    const label = box.func ? box.func.name : `all: ${amount(box.total)}`;
    context.fillText(fitText(context, label, inner - 8), x + 5, y + ROW_PX / 2);
  }
  bands.forEach((band) => {
    context.fillStyle = view.palette.neutral;
    context.fillRect(band.x, y + ROW_PX, band.width, ROW_PX / 2);
  });
}

// The canvas is as large as the window, however deep the stacks are, and follows the scrolling.
function draw() {
  const width = byId("extent").clientWidth;
  const height = scroller.clientHeight;
  canvas.style.width = `${width}px`;
  canvas.style.height = `${height}px`;
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = FONT;
  context.textBaseline = "middle";
  if (view.root.total === 0) {
    context.fillStyle = view.palette.faint;
    context.textAlign = "center";
    context.fillText("No samples", width / 2, 3 * ROW_PX);
    return;
  }
  const top = scroller.scrollTop;
  const end = Math.min(view.rows.length, Math.ceil((top + height) / ROW_PX));
  for (let depth = Math.max(0, Math.floor(top / ROW_PX) - 1); depth < end; depth++) {
    for (const placed of view.rows[depth]) drawBox(context, placed, depth * ROW_PX - top);
  }
}

let drawRequest = 0;
function requestDraw() {
  cancelAnimationFrame(drawRequest);
  drawRequest = requestAnimationFrame(draw);
}

// ---- Words

function percent(part, whole) {
  return `${(whole ? (100 * part) / whole : 0).toFixed(1)}%`;
}

function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

function amount(samples) {
  return counted(samples, summary.mode === "snapshot" ? "thread" : "sample");
}

function duration(ns) {
  if (ns < 1e9) return `${Number((ns / 1e6).toPrecision(3))} ms`;
  return ns < 600e9 ? `${(ns / 1e9).toFixed(1)} s` : `${Math.round(ns / 60e9).toLocaleString("en")} min`;
}

function append(parent, tag, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

function describe(box, details) {
  details.replaceChildren();
  append(details, "div", box.func ? box.func.fullName : "all", "name");
  const places = box.func?.isIncompleteRoot
    ? ["The outer frames of these stacks are not known."]
    : [box.func?.file, box.func?.module];
  for (const place of places.filter(Boolean)) append(details, "div", place, "place");
  const table = append(details, "table");
  const shares = { total: box.total, self: box.self, running: box.running, waiting: box.total - box.running };
  for (const [name, samples] of Object.entries(shares)) {
    if (samples === 0 && name !== "self") continue;
    const row = append(table, "tr");
    for (const text of [name, percent(samples, view.root.total), amount(samples)]) append(row, "td", text);
    if (summary.periodNs) append(row, "td", duration(samples * summary.periodNs));
  }
}

// Outlines a placed box and shows its details beside a point of the window, or with null hides them.
function point(placed, x, y) {
  const details = byId("details");
  const outline = byId("outline");
  if (placed && placed !== view.pointed) describe(placed.box, details);
  view.pointed = placed;
  details.hidden = outline.hidden = !placed;
  canvas.style.cursor = placed ? "pointer" : "";
  if (!placed) return;
  outline.style.transform = `translate(${placed.x}px, ${placed.box.depth * ROW_PX}px)`;
  outline.style.width = `${placed.width - 1}px`;
  outline.style.height = `${ROW_PX - 1}px`;
  const left = Math.max(4, Math.min(x + 14, innerWidth - details.offsetWidth - 8));
  const top = y + 18 + details.offsetHeight < innerHeight ? y + 18 : Math.max(4, y - details.offsetHeight - 12);
  details.style.transform = `translate(${left}px, ${top}px)`;
}

function writeHeading() {
  const names = [...new Set(summary.processes.map((process) => process.name))];
  const title = names.slice(0, 3).join(", ") + (names.length > 3 ? ` and ${names.length - 3} more` : "");
  byId("title").textContent = title;
  document.title = `${title} · snapstack`;
  const facts = [
    { wall: "Wall-clock profile", cpu: "CPU profile", snapshot: "Snapshot" }[summary.mode],
    counted(summary.threads.length, "thread"),
    summary.durationNs && `${duration(summary.durationNs)} at ${Number(summary.reachedHz.toPrecision(3))} Hz`,
    summary.startNs && new Date(summary.startNs / 1e6).toISOString().replace(/T(.{8}).*/, " $1 UTC"),
  ];
  byId("facts").textContent = facts.filter(Boolean).join("  ·  ");
  byId("command").textContent = byId("command").title = summary.processes[0]?.command ?? "";
  byId("states").hidden = summary.mode === "cpu";

  const notes = byId("notes");
  notes.hidden = summary.notes.length === 0;
  notes.open = notes.querySelector("summary").hidden = summary.notes.length <= 2;
  notes.querySelector("summary").textContent = counted(summary.notes.length, "note");
  for (const note of summary.notes) append(notes.querySelector("ul"), "li", note);
}

// Offers all threads, each process, each name that several threads have, and each thread; most samples first.
function offerThreads() {
  const samples = summary.threads.map(() => 0);
  for (const tally of tallies) samples[tally.thread] += tally.samples;
  const sum = (members) => members.reduce((total, index) => total + samples[index], 0);
  const all = summary.threads.map((_, index) => index);
  const whole = sum(all);
  const offer = (parent, label, members) => {
    append(parent, "option", label).value = threadChoices.push(new Set(members)) - 1;
  };
  const offerGroups = (heading, labelOf, leastMembers) => {
    const groups = new Map();
    summary.threads.forEach((thread, index) => {
      const label = labelOf(thread);
      if (!groups.has(label)) groups.set(label, []);
      groups.get(label).push(index);
    });
    const offered = [...groups].filter(([, members]) => members.length >= leastMembers);
    if (groups.size < 2 || offered.length === 0) return;
    const parent = Object.assign(append(byId("threads"), "optgroup"), { label: heading });
    for (const [label, members] of offered.sort(([, a], [, b]) => sum(b) - sum(a))) {
      offer(parent, `${label} · ${percent(sum(members), whole)}`, members);
    }
  };
  const withId = (name, id) => `${name} (${id || "others"})`;
  offer(byId("threads"), "All threads", all);
  offerGroups("Processes", ({ process }) => withId(summary.processes[process].name, summary.processes[process].pid), 1);
  offerGroups("Threads of one name", ({ name }) => name, 2);
  offerGroups("Threads", ({ name, tid }) => withId(name, tid), 1);
}

// ---- Input

function placedAt(event) {
  const row = view.rows[Math.floor((event.offsetY + scroller.scrollTop) / ROW_PX)];
  return row?.find(({ x, width }) => event.offsetX >= x && event.offsetX < x + width) ?? null;
}

function moveByKey(key) {
  const from = view.pointed?.box ?? view.zoomed;
  const row = view.rows[from.depth];
  const place = row.findIndex(({ box }) => box === from);
  const next = {
    ArrowLeft: row[place - 1],
    ArrowRight: row[place + 1],
    ArrowUp: view.rows[from.depth - 1]?.find(({ box }) => box === from.parent),
    ArrowDown: view.rows[from.depth + 1]?.find(({ box }) => box.parent === from),
  }[key];
  if (!next) return;
  const y = next.box.depth * ROW_PX;
  scroller.scrollTop = Math.min(y, Math.max(scroller.scrollTop, y + ROW_PX - scroller.clientHeight));
  const corner = canvas.getBoundingClientRect();
  point(next, corner.left + next.x, corner.top + y - scroller.scrollTop + ROW_PX / 2);
}

function onKey(event) {
  if (event.key === "Escape" && event.target !== byId("search")) {
    zoom(view.root);
  } else if (event.key === "/" && event.target !== byId("search")) {
    byId("search").focus();
  } else if (event.target === canvas && event.key === "Enter") {
    zoom(view.pointed?.box ?? view.zoomed);
  } else if (event.target === canvas && event.key.startsWith("Arrow")) {
    moveByKey(event.key);
  } else {
    return;
  }
  event.preventDefault();
}

function listen() {
  canvas.addEventListener("mousemove", (event) => point(placedAt(event), event.clientX, event.clientY));
  canvas.addEventListener("mouseleave", () => point(null));
  canvas.addEventListener("click", (event) => zoom(placedAt(event)?.box ?? view.zoomed));
  scroller.addEventListener("scroll", requestDraw);
  document.addEventListener("keydown", onKey);
  controls.addEventListener("submit", (event) => event.preventDefault());
  controls.addEventListener("change", (event) => event.target !== byId("search") && rebuild());
  byId("search").addEventListener("input", search);
  byId("reset").addEventListener("click", () => zoom(view.root));
  new ResizeObserver(() => zoom(view.zoomed)).observe(scroller);

  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  const followSystem = () => setTheme(prefersDark.matches ? "dark" : "light");
  prefersDark.addEventListener("change", followSystem);
  followSystem();
  byId("theme").addEventListener("click", () => {
    setTheme(document.documentElement.dataset.theme === "dark" ? "light" : "dark");
  });
}

writeHeading();
offerThreads();
rebuild();
listen();
