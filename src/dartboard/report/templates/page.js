const COLOURS = 8;
const GAP = 255;

function sortBy(heading) {
  const table = heading.closest("table");
  const best = heading.dataset.best ?? "ascending";
  const order = heading.getAttribute("aria-sort");
  const ascending = order ? order !== "ascending" : best === "ascending";
  for (const other of heading.parentElement.children) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");
  const keyed = [...table.tBodies].map((body) => {
    const cell = body.rows[0].cells[heading.cellIndex];
    return { body, key: cell.dataset.sort ?? cell.textContent };
  });
  const compare = "sort" in table.tBodies[0].rows[0].cells[heading.cellIndex].dataset
    ? (a, b) => a - b
    : new Intl.Collator(undefined, { numeric: true }).compare;
  // Rows with no value go last in either direction.
  keyed.sort((a, b) => !a.key - !b.key || (ascending ? 1 : -1) * compare(a.key, b.key));
  table.append(...keyed.map(({ body }) => body));
}

function toggleRuns(button) {
  const runs = button.closest("tbody").querySelector(".runs");
  const rank = button.closest("tbody").dataset.rank;
  const matrix = button.closest("section").querySelector(`.matrices [data-rank="${rank}"]`);
  if (matrix && !runs.querySelector(".confusion")) runs.cells[1].append(matrix.cloneNode(true));
  runs.hidden = !runs.hidden;
  button.setAttribute("aria-expanded", !runs.hidden);
}

function switchGrid(button) {
  const buttons = [...button.parentElement.children];
  button.closest(".heat").querySelectorAll(".view").forEach((view, index) => {
    view.hidden = buttons[index] !== button;
    buttons[index].setAttribute("aria-pressed", !view.hidden);
  });
}

// Where the browser allows no copying, the command is left selected.
async function copy(button) {
  const command = button.previousElementSibling;
  getSelection().selectAllChildren(command);
  const copied = await navigator.clipboard?.writeText(command.textContent).then(() => true, () => false);
  button.textContent = copied ? "Copied" : "Press Ctrl-C";
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

function setPort(port) {
  for (const input of document.querySelectorAll(".port input")) input.value = port;
  for (const link of document.querySelectorAll('.runs a[href^="http://127.0.0.1:"]')) link.port = port;
}

function shape(name, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  made.append(...children);
  return made;
}

// The reverse of Plot.packed.
function points([place, low, step, levels], places) {
  const bytes = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  const x = bytes(places[place]);
  return [...bytes(levels)].map((level, n) => [(x[2 * n] + 256 * x[2 * n + 1]) / 10, level === GAP ? NaN : low + level * step]);
}

function ticks(values) {
  let low = values.reduce((a, b) => Math.min(a, b)), high = values.reduce((a, b) => Math.max(a, b));
  if (high - low < 1e-9) [low, high] = [low - 0.1, high + 0.1];
  const unit = 10 ** Math.floor(Math.log10((high - low) / 6));
  const step = unit * [1, 2, 5, 10].find((times) => 6.001 * times * unit >= high - low);
  const first = Math.floor(low / step + 1e-3), last = Math.ceil(high / step - 1e-3);
  const digits = Math.min(20, Math.max(0, -Math.floor(Math.log10(step) + 1e-6)));
  return Array.from({ length: last - first + 1 }, (_, n) => (first + n) * step).map((value) => [
    value, value.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits }),
  ]);
}

function draw(figure, chosen) {
  const { rows, fixed, x, box: [left, right, top, bottom] } = JSON.parse(figure.querySelector("script").textContent);
  const lines = [...chosen.map(({ rank, name, colour }) => [name, `s${colour}`, rows[rank - 1]]), ...fixed]
    .filter((line) => line[2])
    .map(([name, style, packed]) => ({ name, style, at: points(packed, x) }));
  const values = lines.flatMap(({ at }) => at.map((point) => point[1])).filter(Number.isFinite);
  const levels = ticks(values.length ? values : [0, 1]);
  const up = (value) => (bottom + ((top - bottom) * (value - levels[0][0])) / (levels.at(-1)[0] - levels[0][0])).toFixed(1);
  const path = (at) => at.map(([a, b], n) => (isNaN(b) ? "" : n && !isNaN(at[n - 1][1]) ? `L${a},${up(b)}` : `M${a},${up(b)}h0`)).join("");
  figure.querySelector(".levels").replaceChildren(...levels.flatMap(([value, label]) => [
    shape("line", { x1: left, x2: right, y1: up(value), y2: up(value) }),
    shape("text", { x: left - 8, y: up(value), dy: 4, "text-anchor": "end" }, label),
  ]));
  figure.querySelector(".lines").replaceChildren(
    ...lines.map(({ name, style, at }) => shape("path", { class: style, d: path(at) }, shape("title", {}, name))).reverse(),
  );
  figure.querySelector("figcaption").replaceChildren(...lines.map(({ name, style }) => {
    const entry = document.createElement("span");
    entry.append(shape("svg", { "aria-hidden": true }, shape("path", { class: style, d: "M1,5h20" })), name);
    return entry;
  }));
}

// A row keeps its colour for as long as it is ticked, and a new one takes the first that is free.
function tick(box) {
  const section = box.closest("section"), own = box.closest("tbody").dataset;
  const chosen = [...section.querySelectorAll(".rank :checked")].map((other) => other.closest("tbody").dataset);
  const others = chosen.filter((row) => row !== own);
  for (const row of others) row.colour ??= row.rank - 1;
  const free = [...Array(COLOURS).keys()].find((colour) => others.every((row) => row.colour != colour));
  own.colour = free ?? others.length % COLOURS;
  chosen.sort((a, b) => a.rank - b.rank);
  for (const data of section.querySelectorAll("figure script")) draw(data.parentElement, chosen);
}

document.addEventListener("click", ({ target }) => {
  if (target.matches("th button")) sortBy(target.parentElement);
  if (target.matches("button.open")) toggleRuns(target);
  if (target.matches(".switch button")) switchGrid(target);
  if (target.matches(".copy")) copy(target);
});
document.addEventListener("change", ({ target }) => {
  if (target.matches(".rank input")) tick(target);
  if (target.matches(".port input") && target.value && target.validity.valid) setPort(target.value);
});
