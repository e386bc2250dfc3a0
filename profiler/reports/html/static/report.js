// Joins the parts of report.html. A section with nothing to show is not in the page.
"use strict";

const phaseColours = new Map(pageData.colours);
const part = (id, make) => document.getElementById(id) && make(document.getElementById(id));

const flame = part("flame-graph", (container) => new FlameGraph(container, describeCall));
const timeline = part("timeline", (section) => new Timeline(section, phaseColours, showStretch));
const opGraph = part("graph", (section) => new OpGraph(section, phaseColours));
const processMenu = document.getElementById("process");
let stacks;

function describeCall(call, root) {
  const findings = call.findings.map((number) => `, the culprit of finding ${number}`).join("");
  return `${duration(call.value)}, ${share(call.value, root.value)}: ${call.name}${findings}`;
}

function showStretch(first, end) {
  const [from, to] = [first, end].map((slot) => duration(slot * timeline.slotSeconds));
  const whole = end - first === timeline.slots;
  document.getElementById("stretch").textContent = whole
    ? ""
    : `from ${first ? from : "the start"} to ${to}`;
  flame.show(stacks.tree(first, end));
}

function showProcess(index) {
  const build = pageData.builds[index];
  for (const node of document.querySelectorAll("[data-process]")) {
    node.hidden = Number(node.dataset.process) !== index;
  }
  for (const button of document.querySelectorAll("[data-choose]")) {
    button.setAttribute("aria-pressed", Number(button.dataset.choose) === index);
  }
  for (const section of document.querySelectorAll("#timeline, #flame"))
    section.hidden = !build.timeline;
  if (processMenu) processMenu.value = index;
  if (timeline && build.timeline) {
    stacks = new Stacks(build.stacks, phaseColours);
    timeline.show(build.timeline, stacks.blame());
  }
  opGraph?.show(build.graph);
}

/** Zooms to a finding's culprit or, if no sample caught it, to its phase. */
function followFinding(number, phase) {
  showProcess(
    Math.max(
      0,
      pageData.builds.findIndex((build) => build.findings.includes(number)),
    ),
  );
  if (!flame.zoomTo((call) => call.findings.includes(number))) {
    flame.zoomTo((call) => call.origin === "phase" && call.name === phase);
  }
  requestAnimationFrame(() => flame.canvas.focus({ preventScroll: true }));
}

function showOpTable(name) {
  for (const button of document.querySelectorAll("#ops .switch button")) {
    button.setAttribute("aria-pressed", button.value === name);
  }
  for (const table of document.querySelectorAll("[data-table]"))
    table.hidden = table.dataset.table !== name;
}

function onClick(selector, act) {
  for (const node of document.querySelectorAll(selector))
    node.addEventListener("click", () => act(node));
}

onClick("[data-finding]", ({ dataset }) => followFinding(Number(dataset.finding), dataset.phase));
onClick("[data-choose]", ({ dataset }) => showProcess(Number(dataset.choose)));
onClick("#ops .switch button", ({ value }) => showOpTable(value));
processMenu?.addEventListener("change", () => showProcess(Number(processMenu.value)));
showProcess(0);
