// The differential flame graph of diff.html, from the calls that differential.py wrote.
"use strict";

const [BEFORE, AFTER] = [0, 1];
const totals = pageData.calls[0][2];
const flame = new FlameGraph(document.getElementById("flame-graph"), describeChange);
const sideButtons = document.querySelectorAll("#flame .switch button");

function describeChange({ name, seconds: [before, after] }) {
  const sign = after < before ? "-" : "+";
  const change = Math.abs(after - before);
  const percent = before ? `, ${sign}${((100 * change) / before).toFixed(0)}%` : "";
  const [from, to] = [before, after].map((seconds) => (seconds ? duration(seconds) : "0"));
  return `${from} → ${to} (${sign}${duration(change)}${percent}): ${name}`;
}

/** The hue is the direction. The strength is the change, as a share of the longer run. */
function colourOf([before, after], hasChanged) {
  const strength = hasChanged ? Math.sqrt(Math.abs(after - before) / Math.max(...totals)) : 0;
  const hue = after > before ? "var(--slower)" : "var(--faster)";
  return {
    colour: `color-mix(in srgb, ${hue} ${Math.round(100 * strength)}%, var(--line))`,
    look: strength > 0.65 ? "solid" : "plain",
  };
}

function showSide(side) {
  const calls = pageData.calls.map(([, name, seconds], index) => ({
    name,
    seconds,
    value: seconds[side],
    children: [],
    ...colourOf(seconds, pageData.changed[index]),
  }));
  for (const [index, [caller]] of pageData.calls.entries()) {
    if (index > 0 && calls[index].value > 0) calls[caller].children.push(calls[index]);
  }
  sideButtons.forEach((button, index) => button.setAttribute("aria-pressed", index === side));
  flame.show(calls[0]);
}

sideButtons.forEach((button, side) => {
  button.disabled = totals[side] === 0;
  button.addEventListener("click", () => showSide(side));
});
// What has gone has no width afterwards, so the longer run comes first.
showSide(totals[BEFORE] > totals[AFTER] ? BEFORE : AFTER);
