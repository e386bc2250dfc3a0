// What every page's scripts share. Text from the profile only ever becomes a text node or an
// attribute's value, never markup.
"use strict";

const pageData = JSON.parse(document.getElementById("data").textContent);

function element(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

function shape(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

/** Calls `draw` whenever the node gets another width, and once to begin with. */
function onWidth(node, draw) {
  let width = 0;
  new ResizeObserver(() => {
    if (node.clientWidth === 0 || node.clientWidth === width) return;
    width = node.clientWidth;
    requestAnimationFrame(draw); // drawing changes heights, which an observer must not
  }).observe(node);
}

/** Reads what data.py's `pack` wrote. */
function unpack(text) {
  const digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz-_";
  const numbers = [];
  let [number, weight] = [0, 1];
  for (const character of text) {
    const digit = digits.indexOf(character);
    number += (digit % 32) * weight;
    weight *= 32;
    if (digit < 32) {
      numbers.push(number);
      [number, weight] = [0, 1];
    }
  }
  return numbers;
}

// These four say what analysis/wording.py says.

function duration(seconds) {
  if (seconds === null) return "not measured";
  const whole = Math.round(seconds);
  if (seconds >= 120) return `${Math.floor(whole / 60)} min ${whole % 60} s`;
  if (seconds >= 0.1) return `${seconds.toFixed(seconds >= 1 ? 1 : 2)} s`;
  return seconds >= 1e-3 ? `${(seconds * 1e3).toFixed(1)} ms` : `${(seconds * 1e6).toFixed(0)} µs`;
}

function share(part, whole) {
  const percent = whole ? (100 * part) / whole : 0;
  return `${percent.toFixed(percent < 1 ? 1 : 0)}%`;
}

function size(bytes) {
  return Math.abs(bytes) >= 1e9
    ? `${(bytes / 1e9).toFixed(1)} GB`
    : `${(bytes / 1e6).toFixed(0)} MB`;
}

function counted(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

// From the notebook that holds this page in a frame. See `notebook` in __init__.py.
window.addEventListener("message", ({ source, data }) => {
  if (source !== parent || !["light", "dark"].includes(data)) return;
  document.documentElement.classList.toggle("dark", data === "dark");
});

document.getElementById("theme").addEventListener("click", () => {
  document.documentElement.classList.toggle("dark");
});

document.getElementById("copy").addEventListener("click", async ({ target }) => {
  const markdown = JSON.parse(document.getElementById("markdown").textContent);
  try {
    await navigator.clipboard.writeText(markdown);
    target.textContent = "Copied";
    setTimeout(() => (target.textContent = "Copy as Markdown"), 2000);
  } catch {
    const dialog = document.getElementById("copy-by-hand");
    dialog.querySelector("textarea").value = markdown;
    dialog.showModal();
    dialog.querySelector("textarea").select();
  }
});

document.querySelector("#copy-by-hand button").addEventListener("click", ({ target }) => {
  target.closest("dialog").close();
});

// In a notebook's frame, a plain link to "#name" would load the notebook into the frame.
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (link && location.protocol === "about:") {
    event.preventDefault();
    document.querySelector(link.getAttribute("href")).scrollIntoView();
  }
});
