// Joins the parts of report.html. A section with nothing to show is not in the page.
"use strict";

const INVERTED_HINT =
  "The top row is where the time was spent, and callers hang below their callees. " +
  "Click a frame to zoom.";

/** The flame graph of some of the time, by caller or by callee. */
class FlameSection {
  constructor(section, onShowAll) {
    this.graph = new FlameGraph(section.querySelector(".flame"), describeCall);
    this.caption = section.querySelector("#stretch");
    this.inverted = false;
    this.directions = ["By caller", "By callee"].map((name) => element("button", {}, name));
    for (const [index, button] of this.directions.entries()) {
      button.addEventListener("click", () => {
        this.inverted = index === 1;
        this.draw();
      });
    }
    this.showAll = element("button", {}, "Show all time");
    this.showAll.addEventListener("click", onShowAll);
    const group = { class: "switch", role: "group", "aria-label": "Merge the stacks" };
    this.graph.searchBox.before(this.showAll, element("div", group, ...this.directions));
  }

  /** `caption` says which time it is, and is empty for all. `treeOf(inverted)` gives its tree. */
  show(caption, treeOf) {
    this.caption.textContent = caption;
    this.showAll.hidden = !caption;
    this.treeOf = treeOf;
    this.draw();
  }

  draw() {
    for (const [index, button] of this.directions.entries()) {
      button.setAttribute("aria-pressed", this.inverted === (index === 1));
    }
    this.graph.show(this.treeOf(this.inverted), this.inverted ? INVERTED_HINT : FLAME_HINT);
  }
}

const phaseColours = new Map(pageData.colours);
const part = (id, make) => document.getElementById(id) && make(document.getElementById(id));

const flame = part("flame", (section) => new FlameSection(section, showAllTime));
const timeline = part("timeline", (section) => new Timeline(section, phaseColours, showStretch));
const opGraph = part("graph", (section) => new OpGraph(section, phaseColours));
const processMenu = document.getElementById("process");
let stacks, shownBuild;
let chosenView = 0; // the whole wait, or 1 for its compile time

function describeCall(call, root) {
  const finding = call.finding ? `, the culprit of finding ${call.finding}` : "";
  return `${duration(call.value)}, ${share(call.value, root.value)}: ${call.name}${finding}`;
}

function showStretch(first, end) {
  const [from, to] = [first, end].map((slot) => duration(slot * timeline.slotSeconds));
  const whole = end - first === timeline.slots;
  const caption = whole ? "" : `from ${first ? from : "the start"} to ${to}`;
  flame.show(caption, (inverted) => stacks.stretchTree(first, end, inverted));
}

function showAllTime() {
  timeline.select(0, timeline.slots);
}

function showProcess(index) {
  shownBuild = pageData.builds[index];
  for (const node of document.querySelectorAll("[data-process]")) {
    node.hidden = Number(node.dataset.process) !== index;
  }
  for (const button of document.querySelectorAll("[data-choose]")) {
    button.setAttribute("aria-pressed", Number(button.dataset.choose) === index);
  }
  if (processMenu) processMenu.value = index;
  showView(chosenView);
  opGraph?.show(shownBuild.graph);
}

function showView(index) {
  const { views } = shownBuild;
  const view = views[(chosenView = index)] ?? views[0];
  for (const section of document.querySelectorAll("#timeline, #flame")) section.hidden = !view;
  for (const button of document.querySelectorAll("[data-view]")) {
    button.hidden = views.length < 2;
    button.setAttribute("aria-pressed", Number(button.dataset.view) === index);
  }
  if (view) {
    stacks = new Stacks(view.stacks, phaseColours);
    timeline.show(view.timeline, stacks.blame());
  }
}

/** Shows all of a finding's time, in the process that its figures are of. */
function followFinding(number) {
  flame.graph.searchBox.value = "";
  const times = pageData.builds.map(({ views }) => views[0]?.stacks.findings[number] ?? 0);
  showProcess(times.indexOf(Math.max(...times)));
  if (!stacks.findings[number]) showView(0);
  const caption = `of finding ${number}: ${duration(stacks.findings[number])}`;
  flame.show(caption, (inverted) => stacks.findingTree(number, inverted));
  requestAnimationFrame(() => flame.graph.canvas.focus({ preventScroll: true }));
}

function showOpTable(name) {
  for (const button of document.querySelectorAll("#ops .switch button")) {
    button.setAttribute("aria-pressed", button.value === name);
  }
  for (const table of document.querySelectorAll("[data-table]"))
    table.hidden = table.dataset.table !== name;
}

/** Leaves a table in which the search has found nothing for the first that has a match. */
function showOpMatches() {
  const tables = [...document.querySelectorAll("[data-process]:not([hidden]) > [data-table]")];
  const matching = tables.filter((table) => table.querySelector("tbody tr:not([hidden])"));
  if (matching.length && matching.every((table) => table.hidden)) {
    showOpTable(matching[0].dataset.table);
  }
}

function onClick(selector, act) {
  for (const node of document.querySelectorAll(selector))
    node.addEventListener("click", () => act(node));
}

onClick("[data-finding]", ({ dataset }) => followFinding(Number(dataset.finding)));
onClick("[data-choose]", ({ dataset }) => showProcess(Number(dataset.choose)));
onClick("[data-view]", ({ dataset }) => showView(Number(dataset.view)));
onClick("#ops .switch button", ({ value }) => showOpTable(value));
onClick("[data-table] a", ({ dataset }) => opGraph.showHaving({ ...dataset }));
document.querySelector("#ops input")?.addEventListener("input", showOpMatches);
processMenu?.addEventListener("change", () => showProcess(Number(processMenu.value)));
showProcess(0);
