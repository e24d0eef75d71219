// Shows the data that html.cc writes:
//
//   summary
//   files     [{name, path, named, trouble, lines: [[number, text]]}]; if named, each text is the name of an item
//   steps     [{launch} or {title, line, facts: [[heading, text]], steps}]
//   launches  [{kernel, title, source, reads, writes, schedule, reasons, lines}]; a library's may have no kernel
//   boxes     [{launch, node, op, label, type, detail, line, stored, sources}]; sources are earlier boxes
//   kernels   [{ir, language, code}]
//
// A line is "file:number", with the file's index. Strings from the data only ever become text nodes and
// attribute values, never markup.
"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children) element.append(child);
  return element;
}
const html = (tag, attributes, children = []) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, children = []) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    if (!groups.has(keyOf(item))) groups.set(keyOf(item), []);
    groups.get(keyOf(item)).push(item);
  }
  return groups;
}

// The line of a loop or a branch belongs to every launch inside it.
function shareLines(steps, outer) {
  for (const step of steps) {
    const launch = data.launches[step.launch];
    if (launch) launch.lines = [...new Set([...launch.lines, ...outer])];
    else shareLines(step.steps, step.line ? [...outer, step.line] : outer);
  }
}
shareLines(data.steps, []);

const boxesOfLaunch = new Map([
  ...data.launches.map((launch, index) => [index, []]),
  ...groupBy(data.boxes, (box) => box.launch),
]);
const launchesOfLine = groupBy(
  data.launches.flatMap((launch, index) => launch.lines.map((line) => ({ line, index }))),
  (pair) => pair.line,
);

// ---- Layout: one launch's boxes in layers, with a lane for each value that passes a layer ----

const BOX_HEIGHT = 30;
const LAYER_STEP = 46;
const GAP = 10;
const MARGIN = 10;
const SWEEPS = 4;
const LEAST_ROOM = 300;

const shortened = (text) => (text.length > 28 ? [...text].slice(0, 27).join("") + "\u2026" : text);

// A cell is a box, a port that stands for a box of an earlier launch, or a piece of a lane.
function makeCell(box, title, subtitle) {
  const lines = [shortened(title), shortened(subtitle)];
  const width = Math.ceil(Math.max(6.7 * lines[0].length, 5.5 * lines[1].length)) + 14;
  return { box, lines, width, sources: [], above: [], below: [] };
}

// Sources come before their users.
function cellsOf(boxes) {
  const cells = new Map();
  for (const box of boxes) {
    const cell = makeCell(box, box.label, box.type);
    for (const source of box.sources.map((index) => data.boxes[index])) {
      if (!cells.has(source))
        cells.set(source, { ...makeCell(source, `from launch ${source.launch}`, source.type), isPort: true });
      cell.sources.push(cells.get(source));
    }
    cells.set(box, cell);
  }
  return [...cells.values()];
}

// Each cell goes as low as its users allow, so that an input is drawn where it is needed.
function assignLayers(cells) {
  for (const cell of cells) cell.height = 0;
  for (const cell of [...cells].reverse()) {
    for (const source of cell.sources) source.height = Math.max(source.height, cell.height + 1);
  }
  const top = cells.reduce((most, cell) => Math.max(most, cell.height), 0);
  const layers = Array.from({ length: top + 1 }, () => []);
  const join = (upper, lower, value) => {
    upper.below.push(lower);
    lower.above.push(upper);
    upper.value = value;
  };
  for (const cell of cells) {
    cell.layer = top - cell.height;
    cell.lane = [cell];
    layers[cell.layer].push(cell);
    for (const source of cell.sources) {
      while (source.layer + source.lane.length < cell.layer) {
        const piece = { width: 0, layer: source.layer + source.lane.length, above: [], below: [] };
        join(source.lane.at(-1), piece, source.box);
        source.lane.push(piece);
        layers[piece.layer].push(piece);
      }
      join(source.lane[cell.layer - source.layer - 1], cell, source.box);
    }
  }
  return layers;
}

const mean = (numbers) => numbers.reduce((sum, number) => sum + number, 0) / numbers.length;
const packedWidth = (layer) => layer.reduce((sum, cell) => sum + cell.width + GAP, 0);

// Puts each cell as near its wish as it can be without overlaps: runs that collide move as one. All stay
// within [0, room], or a long chain would drift sideways.
function spread(layer, room, wishOf) {
  for (const cell of layer) cell.wish = wishOf(cell);
  layer.sort((a, b) => a.wish - b.wish);
  const runs = [];
  let offset = 0;
  for (const cell of layer) {
    cell.x = offset + cell.width / 2;
    offset += cell.width + GAP;
    let run = { count: 1, shift: cell.wish - cell.x };
    while (runs.length > 0 && runs.at(-1).shift > run.shift) {
      const left = runs.pop();
      const count = left.count + run.count;
      run = { count, shift: (left.shift * left.count + run.shift * run.count) / count };
    }
    runs.push(run);
  }
  let next = 0;
  for (const run of runs) {
    const shift = Math.min(Math.max(run.shift, 0), room - offset);
    for (const cell of layer.slice(next, (next += run.count))) cell.x += shift;
  }
}

function layOut(boxes) {
  const layers = assignLayers(cellsOf(boxes));
  const toward = (side) => (cell) =>
    cell[side].length === 0 ? cell.x : mean(cell[side].map((other) => other.x));
  const room = layers.reduce((most, layer) => Math.max(most, packedWidth(layer)), LEAST_ROOM);
  for (const layer of layers) spread(layer, room, () => room / 2);
  for (let sweep = 0; sweep < SWEEPS; ++sweep) {
    for (const layer of layers) spread(layer, room, toward("above"));
    for (const layer of [...layers].reverse()) spread(layer, room, toward("below"));
  }
  const cells = layers.flat();
  const left = cells.reduce((least, cell) => Math.min(least, cell.x - cell.width / 2), Infinity);
  for (const cell of cells) {
    cell.x = Math.round(cell.x - left + MARGIN);
    cell.y = MARGIN + cell.layer * LAYER_STEP;
  }
  const right = cells.reduce((most, cell) => Math.max(most, cell.x + cell.width / 2), 0);
  return { cells, width: right + MARGIN, height: 2 * MARGIN + (layers.length - 1) * LAYER_STEP + BOX_HEIGHT };
}

// ---- The graph ----

function placeOf(line) {
  const [file, number] = line.split(":");
  const { name, named, lines } = data.files[file];
  return (named && lines.find(([each]) => each === Number(number))?.[1]) || `${name}:${number}`;
}

function describe(box) {
  return [`%${box.node}: ${box.type} = ${box.label}`, box.detail, box.line && placeOf(box.line)]
    .filter(Boolean)
    .join("   ");
}

function drawCell({ box, lines, width, x, y, isPort }) {
  const kind = isPort ? "port" : box.stored ? "stored" : ["input", "reduce"].includes(box.op) ? box.op : "";
  const element = svg("g", { class: `box ${kind}`, transform: `translate(${x} ${y})` }, [
    svg("title", {}, [describe(box)]),
    svg("rect", { x: -width / 2, width, height: BOX_HEIGHT, rx: 6 }),
    svg("text", { y: 13 }, [lines[0]]),
    svg("text", { y: 24 }, [lines[1]]),
  ]);
  element.addEventListener("click", (event) => {
    event.stopPropagation();
    chooseBox(box);
  });
  if (!isPort) box.element = element;
  return element;
}

function pathFrom(cell) {
  const [start, end] = [cell.y + BOX_HEIGHT, cell.y + LAYER_STEP];
  const middle = (start + end) / 2;
  const through = cell.box ? "" : `M${cell.x} ${cell.y}V${start}`;
  const curve = ({ x }) => `M${cell.x} ${start}C${cell.x} ${middle} ${x} ${middle} ${x} ${end}`;
  return through + cell.below.map(curve).join("");
}

// All the edges that leave one value are one path.
function drawBoxes(boxes) {
  const { cells, width, height } = layOut(boxes);
  const used = cells.filter((cell) => cell.value);
  const edges = [...groupBy(used, (cell) => cell.value)].map(([box, pieces]) => {
    const path = svg("path", { class: "edge", d: pieces.map(pathFrom).join("") });
    (box.edges ??= []).push(path);
    return path;
  });
  const shapes = cells.filter((cell) => cell.box).map(drawCell);
  const drawing = svg("svg", { viewBox: `0 0 ${width} ${height}` }, [...edges, ...shapes]);
  // It shrinks a little to fit, and beyond that it scrolls.
  drawing.style.width = `clamp(${0.7 * width}px, 100%, ${width}px)`;
  return html("div", { class: "drawing" }, [drawing]);
}

function drawFacts(facts) {
  return html("dl", {}, facts.flatMap(([heading, text]) => [html("dt", {}, [heading]), html("dd", {}, [text])]));
}

function drawLaunch(launch, index) {
  const boxes = boxesOfLaunch.get(index);
  launch.element = html("article", { class: "launch" }, [
    html("h3", {}, [launch.title, html("span", {}, [launch.source])]),
    drawFacts(["reads", "writes", "schedule"].map((name) => [name, launch[name]])),
    ...launch.reasons.map((reason) => html("p", { class: "reason" }, [reason])),
    ...(boxes.length > 0 ? [drawBoxes(boxes)] : []),
  ]);
  launch.element.addEventListener("click", () => chooseLaunch(index));
  return launch.element;
}

function drawStep(step) {
  if ("launch" in step) return drawLaunch(data.launches[step.launch], step.launch);
  const heading = html("h3", {}, [step.title, html("span", {}, [step.line ? placeOf(step.line) : ""])]);
  if (launchesOfLine.has(step.line)) {
    heading.classList.add("linked");
    heading.addEventListener("click", () => chooseLine(step.line));
  }
  return html("div", { class: "step" }, [heading, drawFacts(step.facts), ...step.steps.map(drawStep)]);
}

// ---- Listings ----

// One pattern with a group for each kind of token. The first that matches counts.
function tokensOf(kinds) {
  const groups = Object.entries(kinds).map(([kind, pattern]) => `(?<${kind}>${pattern.source})`);
  return new RegExp(groups.join("|"), "g");
}

const NUMBER = /\b\d[\w.]*/;
const SOURCE_TOKENS = tokensOf({
  comment: /\/\/.*/,
  string: /"(?:\\.|[^"\\])*"/,
  number: NUMBER,
  type: /\bTensors?\b/,
  keyword: /\b(?:auto|bool|const|double|else|float|for|if|int|namespace|return|using|void|while)\b/,
});
const IR_TOKENS = tokensOf({
  type: /\b(?:(?:b?f|u)\d+|bool)(?:x\d+)?\b|\bi\d+x\d+\b|(?<=: |index )i\d+\b/,
  value: /\b[vmins]\d+\b/,
  number: NUMBER,
  keyword: /\b(?:kernel|for|unrolled|parallel|grid|block|lane|in|if|while|load|store)\b/,
});
const CODE_TOKENS = tokensOf({
  comment: /^\s*(?:;|\/\/).*/,
  value: /%[\w.]+/,
  type: /\b(?:[ifbsu]\d+|float|double|half|ptr|void)\b/,
  number: NUMBER,
  keyword: /(?<== )[a-z]+\b|^\s*[a-z]+\b(?!\S*:)/,
});

function drawRow(text, tokens) {
  const row = html("div", { class: "row" });
  let end = 0;
  for (const match of text.matchAll(tokens)) {
    const kind = Object.keys(match.groups).find((name) => match.groups[name] !== undefined);
    row.append(text.slice(end, match.index), html("span", { class: kind }, [match[0]]));
    end = match.index + match[0].length;
  }
  row.append(text.slice(end));
  return row;
}

const sourceRows = new Map();

function drawFile(file, index) {
  const rows = file.lines.map(([number, text], position) => {
    const row = fill(drawRow(text, SOURCE_TOKENS), { "data-number": number }, []);
    const line = `${index}:${number}`;
    row.classList.toggle("after-gap", position > 0 && file.lines[position - 1][0] !== number - 1);
    if (launchesOfLine.has(line)) {
      sourceRows.set(line, row);
      row.classList.add("linked");
      row.addEventListener("click", () => chooseLine(line));
    }
    return row;
  });
  return html("div", { class: "rows" }, [
    html("h3", { title: file.path }, [file.name]),
    ...(file.trouble ? [html("p", { class: "note" }, [file.trouble])] : []),
    ...rows,
  ]);
}

// Statements do not know their nodes, so the two are linked by their op.
function opOfStatement(text) {
  if (/^\s*store\b/.test(text)) return "store";
  return /^\s*v\d+: \w+ = ([a-z]\w*)/.exec(text)?.[1];
}
function hasOp(box, op) {
  if (op === "store") return box.stored;
  return op === (box.op === "input" ? "load" : box.op);
}

const NO_KERNEL = { ir: "A library does this work.", language: "Code", code: "" };

let statements = [];

// Only the current launch's code is in the document, which keeps a large plan light.
function drawKernel(kernel) {
  const toStatement = (text) => ({ op: opOfStatement(text), row: drawRow(text, IR_TOKENS) });
  statements = kernel.ir.trimEnd().split("\n").map(toStatement);
  byId("ir").replaceChildren(html("div", { class: "rows" }, statements.map(({ row }) => row)));
  const rows = kernel.code.trimEnd().split("\n").map((text) => drawRow(text, CODE_TOKENS));
  byId("code").replaceChildren(html("div", { class: "rows" }, rows));
  byId("language").textContent = kernel.language;
  for (const pane of [byId("ir"), byId("code")]) pane.scrollTo(0, 0);
}

// ---- Linking ----

let current = -1;
let chosenLine = null;
let marks = [];

function mark(element, name) {
  element.classList.add(name);
  marks.push([element, name]);
}

function reveal(element, paneId) {
  if (!element) return;
  const pane = byId(paneId);
  const [inner, outer] = [element.getBoundingClientRect(), pane.getBoundingClientRect()];
  const isTall = inner.height > outer.height;
  const isShown = isTall
    ? inner.top < outer.bottom - 80 && inner.bottom > outer.top + 80
    : inner.top >= outer.top && inner.bottom <= outer.bottom;
  if (!isShown) pane.scrollTop += inner.top - outer.top - Math.max(8, (outer.height - inner.height) / 2);
  if (element instanceof SVGElement) element.scrollIntoView({ block: "nearest", inline: "nearest" });
}

function showLaunch(index) {
  for (const [element, name] of marks) element.classList.remove(name);
  marks = [];
  chosenLine = null;
  const launch = data.launches[index];
  if (launch.kernel !== data.launches[current]?.kernel) drawKernel(data.kernels[launch.kernel] ?? NO_KERNEL);
  current = index;
  byId("launches").selectedIndex = index;
  mark(launch.element, "current");
  for (const line of launch.lines) mark(sourceRows.get(line), "related");
  for (const { op, row } of statements)
    row.classList.toggle("linked", boxesOfLaunch.get(index).some((box) => hasOp(box, op)));
}

// Marks the boxes with their lines and, if they are in the current launch, the statements of their ops.
function markBoxes(boxes, onlyOp) {
  for (const box of boxes) {
    for (const element of [box.element, ...(box.edges ?? [])]) mark(element, "chosen");
    if (box.line) mark(sourceRows.get(box.line), "chosen");
  }
  const here = boxes.filter((box) => box.launch === current);
  const rows = statements.filter(({ op }) => (onlyOp ? op === onlyOp : here.some((box) => hasOp(box, op))));
  for (const { row } of rows) mark(row, "chosen");
  reveal(here[0]?.element ?? data.launches[current].element, "graph");
  reveal(sourceRows.get(here.find((box) => box.line)?.line), "source");
  if (!onlyOp) reveal(rows[0]?.row, "ir");
}

function chooseLaunch(index) {
  if (index < 0 || index >= data.launches.length) return;
  showLaunch(index);
  const launch = data.launches[index];
  reveal(launch.element, "graph");
  reveal(sourceRows.get(launch.lines[0]), "source");
  byId("status").textContent = `${launch.title}   ${launch.source}`;
}

function chooseBox(box) {
  showLaunch(box.launch);
  markBoxes([box]);
  byId("status").textContent = describe(box);
}

// Choosing a line again goes on to the next launch that has it.
function chooseLine(line) {
  const launches = launchesOfLine.get(line).map(({ index }) => index);
  const position = (Math.max(0, launches.indexOf(current)) + (line === chosenLine ? 1 : 0)) % launches.length;
  showLaunch(launches[position]);
  chosenLine = line;
  for (const index of launches) mark(data.launches[index].element, "related");
  mark(sourceRows.get(line), "chosen");
  markBoxes(data.boxes.filter((box) => box.line === line));
  const others =
    launches.length > 1 ? `, ${position + 1} of ${launches.length}: click again for the next` : "";
  byId("status").textContent = `${placeOf(line)} is in launch ${current}${others}`;
}

function chooseStatement(op) {
  const boxes = boxesOfLaunch.get(current).filter((box) => hasOp(box, op));
  if (boxes.length === 0) return;
  showLaunch(current);
  markBoxes(boxes, op);
  byId("status").textContent =
    boxes.length === 1 ? describe(boxes[0]) : `${boxes.length} nodes have the op ${op}`;
}

function onListingClick({ currentTarget: pane, target }) {
  if (current < 0) return;
  const statement = statements.find(({ row }) => row.contains(target));
  if (statement) chooseStatement(statement.op);
  for (const value of pane.querySelectorAll(".value"))
    value.classList.toggle("chosen", target.matches(".value") && value.textContent === target.textContent);
}

function start() {
  const orNote = (items, text) => (items.length > 0 ? items : [html("p", { class: "note" }, [text])]);
  byId("summary").textContent = data.summary;
  fill(byId("graph"), {}, orNote(data.steps.map(drawStep), "There is nothing to compute."));
  fill(byId("source"), {}, orNote(data.files.map(drawFile), "No source lines are known."));
  fill(byId("launches"), {}, data.launches.map((launch) => html("option", {}, [launch.title])));

  byId("launches").addEventListener("change", (event) => chooseLaunch(event.target.selectedIndex));
  byId("previous").addEventListener("click", () => chooseLaunch(current - 1));
  byId("next").addEventListener("click", () => chooseLaunch(current + 1));
  for (const pane of [byId("ir"), byId("code")]) pane.addEventListener("click", onListingClick);
  document.addEventListener("keydown", (event) => {
    const step = { j: 1, k: -1 }[event.key];
    if (step && !event.ctrlKey && !event.metaKey && !event.altKey) chooseLaunch(current + step);
  });
  const hint = byId("status").textContent;
  chooseLaunch(0);
  byId("status").textContent = hint;
}

start();
