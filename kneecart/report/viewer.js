// Scrolls through the slices that slice_stack.py packed, and goes to places and clicks on maps.
"use strict";

const byId = (id) => document.getElementById(id);
const stack = JSON.parse(byId("stack").textContent);
const [count, rows, columns] = stack.shape;
const [, rowMm, columnMm] = stack.spacing;
const [canvas, position] = [byId("slice"), byId("position")];
const buttons = [...document.querySelectorAll("#places button")];
const ZOOM = 2.5;
const RING_MM = 6;
const WHEEL_STEP = 40; // a touchpad sends many small steps, a mouse about 100 a notch

// `mark` is the [slice, row, column] last gone to, and `centre` the [row, column] of the zoom.
const state = { place: -1, mark: null, centre: [rows / 2, columns / 2], held: false, wheel: 0 };
const loaded = { greys: [], labels: null, overlays: [] };

async function inflate(text) {
  const bytes = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

function loadPicture(src) {
  return new Promise((resolve, reject) => {
    const picture = new Image();
    Object.assign(picture, { onload: () => resolve(picture), onerror: reject, src });
  });
}

const sliceOf = (bytes, slice) => bytes.subarray(slice * rows * columns, (slice + 1) * rows * columns);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

// The part of a slice that is shown, in its pixels.
function shownPart() {
  const zoom = byId("zoom").checked ? ZOOM : 1;
  const [height, width] = [rows / zoom, columns / zoom];
  const top = clamp(state.centre[0] - height / 2, 0, rows - height);
  return { top, left: clamp(state.centre[1] - width / 2, 0, columns - width), height, width };
}

function draw() {
  const slice = position.value - 1;
  const { top, left, height, width } = shownPart();
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round((canvas.width * rows * rowMm) / (columns * columnMm));
  const context = canvas.getContext("2d");
  const toCanvas = new DOMMatrix().scale(canvas.width / width, canvas.height / height).translate(-left, -top);
  context.setTransform(toCanvas);
  context.drawImage(loaded.greys[slice], 0, 0, columns, rows);
  drawOverlay(context, slice);
  context.resetTransform();
  if (byId("outlines").checked && !state.held) drawOutlines(context, slice, toCanvas);
  if (state.mark?.[0] === slice) drawRing(context, toCanvas);
  byId("caption").textContent = `${stack.plane} slice ${slice + 1} of ${count}`;
}

function drawOverlay(context, slice) {
  const number = byId("overlay")?.value;
  const [overlay, legend] = [stack.overlays[number], byId("legend")];
  legend.hidden = !overlay;
  if (!overlay) return;
  const pixels = new ImageData(columns, rows);
  sliceOf(loaded.overlays[number], slice).forEach((step, index) => {
    if (step) pixels.data.set([...overlay.colours[step - 1], 255], 4 * index);
  });
  const layer = Object.assign(document.createElement("canvas"), { width: columns, height: rows });
  layer.getContext("2d").putImageData(pixels, 0, 0);
  context.imageSmoothingEnabled = false;
  context.drawImage(layer, 0, 0);
  const [low, high, unit] = overlay.scale;
  const [left, right] = legend.querySelectorAll("small");
  [left.textContent, right.textContent] = [low, `${high} ${unit}`];
  legend.firstChild.style.background = `linear-gradient(to right, ${overlay.colours.map((c) => `rgb(${c})`)})`;
}

// An outline runs between pixels. Where two structures meet, the higher label's colour is taken,
// which is the cartilage's and not its bone's.
function drawOutlines(context, slice, toCanvas) {
  const labels = sliceOf(loaded.labels, slice);
  const paths = {};
  const border = (first, second, x, y, dx, dy) => {
    if (first === second) return;
    const path = (paths[Math.max(first, second)] ??= new Path2D());
    path.moveTo(x, y);
    path.lineTo(x + dx, y + dy);
  };
  for (let row = 0, index = 0; row < rows; row++) {
    for (let column = 0; column < columns; column++, index++) {
      if (column) border(labels[index], labels[index - 1], column, row, 0, 1);
      if (row) border(labels[index], labels[index - columns], column, row, 1, 0);
    }
  }
  Object.assign(context, { lineWidth: devicePixelRatio, lineCap: "square" });
  for (const [label, path] of Object.entries(paths)) {
    const placed = new Path2D();
    placed.addPath(path, toCanvas);
    context.strokeStyle = `rgb(${stack.colours[label]})`;
    context.stroke(placed);
  }
}

function drawRing(context, toCanvas) {
  const { x, y } = toCanvas.transformPoint({ x: state.mark[2] + 0.5, y: state.mark[1] + 0.5 });
  Object.assign(context, { lineWidth: 1.5 * devicePixelRatio, strokeStyle: "#ffe000" });
  context.setLineDash([6, 6]);
  context.beginPath();
  context.arc(x, y, (RING_MM / columnMm) * toCanvas.a, 0, 2 * Math.PI);
  context.stroke();
}

function turn(steps) {
  position.value = Number(position.value) + steps;
  draw();
}

// `place` is the number of the doubtful place that this pixel is, or -1.
function goTo(pixel, place) {
  Object.assign(state, { place, mark: pixel, centre: pixel.slice(1) });
  buttons.forEach((button, number) => button.setAttribute("aria-current", number === place));
  position.value = pixel[0] + 1;
  draw();
  byId("viewer").scrollIntoView({ block: "nearest" });
}

function stepPlace(step) {
  const place = (Math.max(state.place, step > 0 ? -1 : 0) + step + buttons.length) % buttons.length;
  if (buttons.length) goTo(stack.places[place], place);
}

function hold(held) {
  state.held = held;
  draw();
}

function onKey(event) {
  const keys = {
    arrowleft: () => turn(-1),
    arrowright: () => turn(1),
    n: () => stepPlace(1),
    p: () => stepPlace(-1),
    h: () => hold(true),
  };
  const action = keys[event.key.toLowerCase()];
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
}

function onWheel(event) {
  if (event.ctrlKey) return; // the browser's own zoom
  event.preventDefault();
  state.wheel += event.deltaMode ? WHEEL_STEP * event.deltaY : event.deltaY;
  if (Math.abs(state.wheel) < WHEEL_STEP) return;
  turn(Math.sign(state.wheel));
  state.wheel = 0;
}

function onSliceClick(event) {
  const { top, left, height, width } = shownPart();
  const [down, across] = [event.offsetY / canvas.clientHeight, event.offsetX / canvas.clientWidth];
  state.centre = [top + down * height, left + across * width];
  draw();
}

// `cells` holds, for a coarse grid over a flat map, each cell's pixel as one number, or -1.
function followClicks(picture, cells) {
  picture.classList.add("clickable");
  picture.addEventListener("click", (event) => {
    const row = cells[Math.floor((event.offsetY / picture.clientHeight) * cells.length)];
    const cell = row?.[Math.floor((event.offsetX / picture.clientWidth) * row.length)];
    if (cell >= 0) goTo([Math.floor(cell / columns / rows), Math.floor(cell / columns) % rows, cell % columns], -1);
  });
}

async function start() {
  loaded.greys = await Promise.all(stack.greys.map(loadPicture));
  loaded.labels = await inflate(stack.labels);
  loaded.overlays = await Promise.all(stack.overlays.map((overlay) => inflate(overlay.values)));
  byId("viewer").hidden = false;
  for (const type of ["input", "change"]) byId("viewer").addEventListener(type, draw);
  canvas.addEventListener("wheel", onWheel, { passive: false });
  canvas.addEventListener("click", onSliceClick);
  addEventListener("keydown", onKey);
  addEventListener("keyup", (event) => event.key.toLowerCase() === "h" && hold(false));
  addEventListener("blur", () => hold(false));
  addEventListener("resize", draw);
  buttons.forEach((button, place) => button.addEventListener("click", () => goTo(stack.places[place], place)));
  for (const picture of document.querySelectorAll(".maps img")) {
    if (stack.maps[picture.alt]) followClicks(picture, stack.maps[picture.alt]);
  }
  position.value = Math.ceil(count / 2);
  draw();
}

start();
