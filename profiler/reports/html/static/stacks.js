// One process's sampled time by slot and call, as data.py wrote it.
"use strict";

const ORIGIN_LOOKS = { paddle: "tinted", package: "tinted", library: "faint", native: "faint" };
const NO_ONE_PHASE = "#6e7781";
const TOO_SHORT = { name: "calls too short to show", origin: "library", hue: NO_ONE_PHASE };
const LEAST_SHOWN_SHARE = 0.001; // less is rounding

class Stacks {
  constructor(data, colours) {
    this.slots = data.slots;
    this.findings = data.findings;
    this.cells = unpack(data.cells);
    this.callers = unpack(data.callers); // a caller comes before its callees
    this.calls = [];
    for (const [index, frame] of unpack(data.calls).entries()) {
      const [name, origin, finding] = data.frames[frame];
      const caller = this.calls[this.callers[index]] ?? { hue: NO_ONE_PHASE };
      const hue = (["phase", "part"].includes(origin) && colours.get(name)) || caller.hue;
      const isPale = origin === "part" || caller.isPale;
      const within = finding || caller.within;
      this.calls.push({ frame, name, origin, finding, hue, isPale, within });
    }
  }

  forEachCell(visit) {
    const { cells } = this;
    for (let at = 0; at < cells.length; at += 3)
      visit(cells[at], cells[at + 1], cells[at + 2] / 1e6);
  }

  /** Each call's own seconds in the slots from `first` up to but not including `end`. */
  ownSeconds(first, end) {
    const own = this.calls.map(() => 0);
    this.forEachCell((slot, call, seconds) => {
      if (first <= slot && slot < end) own[call] += seconds;
    });
    return own;
  }

  /** The time of those slots, for a FlameGraph. */
  stretchTree(first, end, inverted) {
    const own = this.ownSeconds(first, end);
    if (!inverted) return this.callTree(own);
    const paths = own.flatMap((seconds, call) => (seconds ? [[this.pathUp(call), seconds]] : []));
    return mergedTree(this.calls[0], paths);
  }

  /** All of a finding's time: from its culprit down, whoever called that, or else inverted. */
  findingTree(number, inverted) {
    const seconds = this.findings[number];
    const paths = [];
    let rest = seconds;
    for (const [call, own] of this.ownSeconds(0, this.slots).entries()) {
      if (!own || this.calls[call].within !== number) continue;
      const path = this.pathUp(call);
      const toCulprit = path.findIndex(({ finding }) => finding) + 1;
      paths.push([inverted ? path : path.slice(0, toCulprit).reverse(), own]);
      rest -= own;
    }
    if (rest > LEAST_SHOWN_SHARE * seconds) paths.push([[TOO_SHORT], rest]);
    return mergedTree({ ...this.calls[0], name: `finding ${number}` }, paths);
  }

  /** A call and its callers, up to its phase or its part of the start. */
  pathUp(call) {
    const path = [];
    for (; call > 0; call = this.callers[call]) path.push(this.calls[call]);
    return path.filter(({ origin }) => origin !== "group");
  }

  /** The calls as they were made, given each one's own seconds. */
  callTree(own) {
    const nodes = this.calls.map((call, index) => flameNode(call, own[index]));
    for (let call = nodes.length - 1; call > 0; call--) {
      if (nodes[call].value === 0) continue;
      nodes[this.callers[call]].value += nodes[call].value;
      nodes[this.callers[call]].children.unshift(nodes[call]);
    }
    return nodes[0];
  }

  /** For each slot, the number of the finding that claims most of it, or 0. */
  blame() {
    const slots = Array.from({ length: this.slots }, () => new Map());
    this.forEachCell((slot, call, seconds) => {
      const finding = this.calls[call].within ?? 0;
      slots[slot].set(finding, (slots[slot].get(finding) ?? 0) + seconds);
    });
    return slots.map((times) => [...times].sort((a, b) => b[1] - a[1])[0]?.[0] ?? 0);
  }
}

function flameNode({ name, origin, finding, hue, isPale }, value) {
  return {
    name,
    finding,
    colour: finding ? "var(--culprit)" : hue,
    look: finding ? "solid" : (ORIGIN_LOOKS[origin] ?? (isPale ? "pale" : "solid")),
    value,
    children: [],
  };
}

/** Merges [calls, seconds] pairs under `top` as far as their frames agree, the widest first. */
function mergedTree(top, paths) {
  const root = flameNode(top, 0);
  const rows = new Map(); // each node's children, by frame
  for (const [calls, seconds] of paths) {
    let node = root;
    node.value += seconds;
    for (const call of calls) {
      if (!rows.has(node)) rows.set(node, new Map());
      const row = rows.get(node);
      if (!row.has(call.frame)) row.set(call.frame, flameNode(call, 0));
      node = row.get(call.frame);
      node.value += seconds;
      if (!call.finding && node.colour !== call.hue) node.colour = NO_ONE_PHASE;
    }
  }
  for (const [node, row] of rows) {
    node.children = [...row.values()].sort((a, b) => b.value - a.value);
  }
  return root;
}
