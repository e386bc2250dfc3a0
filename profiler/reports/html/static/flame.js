// A flame graph with zoom, search and keys, around d3-flame-graph. See the `flame_graph` macro.
"use strict";

const FLAME_HINT =
  "Width is time, and callees hang below their callers. Click a frame to zoom, or use the arrow keys.";

/**
 * Shows a tree of calls: {name, value, children, colour, look}. `value` is seconds, the children's
 * included. `look` is "solid", "pale", "tinted" or "faint". `describe(call, root)` is a readout.
 */
class FlameGraph {
  constructor(container, describe) {
    this.canvas = container.querySelector(".canvas");
    this.searchBox = container.querySelector("input");
    this.readout = container.querySelector(".readout");
    this.describe = (node) => describe(node.data, this.root.data);
    this.chart = vendor
      .flamegraph()
      .inverted(true)
      .cellHeight(20)
      .minFrameSize(2)
      .transitionDuration(0)
      .resetHeightOnZoom(true)
      .setColorMapper((node) => node.data.colour)
      .setLabelHandler((node) => node.data.name)
      .setDetailsHandler((text) => text || this.report())
      .onHover((node) => (this.readout.textContent = this.describe(node)))
      .onClick((node) => {
        this.zoomed = node;
        this.decorate();
      });
    this.searchBox.addEventListener("input", () => this.decorate());
    container.querySelector("button").addEventListener("click", () => this.chart.resetZoom());
    this.canvas.addEventListener("keydown", (event) => this.press(event));
    onWidth(this.canvas, () => this.chart.width(this.canvas.clientWidth).zoomTo(this.zoomed));
  }

  show(tree, hint = FLAME_HINT) {
    this.hint = hint;
    this.canvas.replaceChildren();
    const selection = vendor.select(this.canvas).datum(tree);
    selection.call(this.chart.width(this.canvas.clientWidth));
    this.root = this.zoomed = selection.datum();
    this.decorate();
  }

  press(event) {
    const node = this.zoomed;
    const row = node.parent?.children ?? [];
    const moves = {
      ArrowUp: node.parent,
      ArrowDown: widest(node.children ?? []),
      ArrowLeft: row[row.indexOf(node) - 1],
      ArrowRight: row[row.indexOf(node) + 1],
      Escape: this.root,
    };
    if (!(event.key in moves)) return;
    event.preventDefault();
    if (moves[event.key]) this.chart.zoomTo(moves[event.key]);
  }

  get term() {
    return this.searchBox.value.trim().toLowerCase();
  }

  matches(call) {
    return this.term !== "" && call.name.toLowerCase().includes(this.term);
  }

  /** The library rewrites each frame's classes, so ours are data attributes. */
  decorate() {
    this.canvas.classList.toggle("searching", this.term !== "");
    const frames = vendor.select(this.canvas).selectAll("g.frame");
    frames.attr("data-look", (node) => (this.matches(node.data) ? "match" : node.data.look));
    this.report();
  }

  report() {
    if (this.term) {
      const within = (call) =>
        this.matches(call) ? call.value : call.children.reduce((sum, one) => sum + within(one), 0);
      const seconds = within(this.root.data);
      const found = `Matches: ${duration(seconds)}, ${share(seconds, this.root.data.value)}`;
      this.readout.textContent = seconds ? found : "No frame matches.";
    } else {
      this.readout.textContent = this.zoomed === this.root ? this.hint : this.describe(this.zoomed);
    }
  }
}

function widest(nodes) {
  return nodes.reduce(
    (best, node) => (best && best.data.value >= node.data.value ? best : node),
    null,
  );
}
