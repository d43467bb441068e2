// Zoom and search for the flame graph. Names reach the page only as textContent.
"use strict";

const NARROWEST_PIXELS = 0.5;
const LABELLED_PIXELS = 20;
const MOST_DRAWN = 8000;
const NAME_OF_REST = 1;
const HINT = "Callers are above, types at the bottom. Click a box to zoom; Escape resets.";

const byId = (id) => document.getElementById(id);
const linesOf = (id) => byId(id).textContent.split("\n");
const canvas = byId("boxes");
const search = byId("search");
const row = Number(canvas.dataset.row);

const names = linesOf("names").map((line) => {
  const space = line.indexOf(" ");
  return { kind: line.slice(0, space), text: line.slice(space + 1), matches: false };
});

// Each box is followed by all that is under it, up to its `end`.
function readBoxes() {
  const path = [];
  const starts = [0];
  const all = linesOf("tree").map((line, index) => {
    const [depth, name, weight] = line.split(" ").map(Number);
    const box = { index, depth, weight, name: names[name], start: starts[depth] };
    while (path.length > depth) path.pop().end = index;
    box.parent = path[depth - 1];
    path.push(box);
    starts[depth + 1] = box.start;
    starts[depth] += weight;
    return box;
  });
  for (const box of path) box.end = all.length;
  return all;
}

const boxes = readBoxes();
const root = boxes[0];
let zoomed = root;

const percent = (weight) => `${((100 * weight) / (root.weight || 1)).toFixed(2)}%`;

function describe(box) {
  const count = box.weight.toLocaleString("en-US");
  return `${box.name.text} (${count} ${canvas.dataset.unit}, ${percent(box.weight)})`;
}

function add(parent, tag, attributes, text = "") {
  const element = document.createElementNS(canvas.namespaceURI, tag);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.textContent = text;
  return parent.appendChild(element);
}

function drawBox(parent, box, pixels) {
  const outer = box.depth < zoomed.depth;
  const share = outer ? 1 : box.weight / zoomed.weight;
  const element = add(parent, "svg", {
    class: `${box.name.kind}${box.name.matches ? " match" : ""}${outer ? " outer" : ""}`,
    x: `${outer ? 0 : (100 * (box.start - zoomed.start)) / zoomed.weight}%`,
    y: box.depth * row,
    width: `${100 * share}%`,
    height: row,
  });
  element.box = box;
  add(element, "title", {}, describe(box));
  // An outline would leave nothing of a thin box.
  const outline = share * pixels < 3 ? { style: "stroke: none" } : {};
  add(element, "rect", { width: "100%", height: "100%", ...outline });
  if (share * pixels >= LABELLED_PIXELS)
    add(element, "text", { x: 3, y: 13 }, box.name.text.slice(0, (share * pixels) / 3));
}

function boxesInSight(least) {
  const found = [];
  for (let at = zoomed.index; at < zoomed.end; ) {
    const box = boxes[at];
    if (box.weight > least) found.push(box);
    at = box.weight > least ? at + 1 : box.end;
  }
  return found.length > MOST_DRAWN ? boxesInSight(2 * least) : found;
}

function draw() {
  const pixels = canvas.width.baseVal.value || 1000;
  const drawing = document.createDocumentFragment();
  for (let box = zoomed.parent; box; box = box.parent) drawBox(drawing, box, pixels);
  for (const box of boxesInSight((zoomed.weight * NARROWEST_PIXELS) / pixels))
    drawBox(drawing, box, pixels);
  canvas.replaceChildren(drawing);
  byId("reset").setAttribute("display", zoomed === root ? "none" : "inline");
}

function zoom(box) {
  zoomed = box;
  draw();
}

// A stack counts once, however many of its frames match. What was left out may match too.
function describeMatches() {
  let matched = 0;
  let unknown = 0;
  for (let at = 0; at < boxes.length; ) {
    const box = boxes[at];
    if (box.name.matches) matched += box.weight;
    else if (box.name === names[NAME_OF_REST]) unknown += box.weight;
    at = box.name.matches ? box.end : at + 1;
  }
  return `Matched: ${percent(matched)}${unknown ? ` to ${percent(matched + unknown)}` : ""}`;
}

function find() {
  const wanted = search.value.toLowerCase();
  names.forEach((name, index) => {
    name.matches = !!wanted && index > NAME_OF_REST && name.text.toLowerCase().includes(wanted);
  });
  byId("matched").textContent = wanted ? describeMatches() : "";
  for (const element of canvas.children)
    element.classList.toggle("match", element.box.name.matches);
}

function showDetail(box) {
  byId("detail").textContent = box ? describe(box) : HINT;
}

const boxAt = (event) => event.target.closest("svg").box;

canvas.addEventListener("click", (event) => zoom(boxAt(event) || zoomed));
canvas.addEventListener("mouseover", (event) => showDetail(boxAt(event)));
canvas.addEventListener("mouseout", () => showDetail(null));
byId("reset").addEventListener("click", () => zoom(root));
search.addEventListener("input", find);
window.addEventListener("resize", draw);
window.addEventListener("keydown", (event) => {
  const findKey = event.key === "f" && (event.ctrlKey || event.metaKey);
  if (event.key === "Escape") {
    search.value = "";
    find();
    zoom(root);
  } else if (findKey || (event.key === "/" && event.target !== search)) {
    event.preventDefault();
    search.focus();
  }
});
byId("controls").removeAttribute("display");
showDetail(null);
draw();
find();
