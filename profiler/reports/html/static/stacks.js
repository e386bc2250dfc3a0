// One process's sampled time by slot and call, as stacks.py wrote it.
"use strict";

const ORIGIN_LOOKS = { paddle: "tinted", library: "faint", native: "faint" };

class Stacks {
  constructor(data, colours) {
    this.slots = data.slots;
    this.cells = unpack(data.cells);
    this.callers = unpack(data.callers); // a caller comes before its callees
    this.calls = [];
    for (const [index, frame] of unpack(data.calls).entries()) {
      const [name, origin, findings] = data.frames[frame];
      const caller = this.calls[this.callers[index]] ?? { hue: "#6e7781" };
      const hue = (origin === "phase" && colours.get(name)) || caller.hue;
      this.calls.push({ name, origin, findings, hue, within: findings[0] ?? caller.within });
    }
  }

  forEachCell(visit) {
    const { cells } = this;
    for (let at = 0; at < cells.length; at += 3)
      visit(cells[at], cells[at + 1], cells[at + 2] / 1e6);
  }

  /** The call tree of the slots from `first` up to but not including `end`, for a FlameGraph. */
  tree(first, end) {
    const nodes = this.calls.map(({ name, origin, findings, hue }) => ({
      name,
      origin,
      findings,
      colour: findings.length ? "var(--culprit)" : hue,
      look: (!findings.length && ORIGIN_LOOKS[origin]) || "solid",
      value: 0,
      children: [],
    }));
    this.forEachCell((slot, call, seconds) => {
      if (first <= slot && slot < end) nodes[call].value += seconds;
    });
    for (let call = nodes.length - 1; call > 0; call--) {
      if (nodes[call].value === 0) continue;
      nodes[this.callers[call]].value += nodes[call].value;
      nodes[this.callers[call]].children.unshift(nodes[call]);
    }
    return nodes[0];
  }

  /** For each slot, the number of the finding whose culprit took most of it, or 0. */
  blame() {
    const slots = Array.from({ length: this.slots }, () => new Map());
    this.forEachCell((slot, call, seconds) => {
      const finding = this.calls[call].within ?? 0;
      slots[slot].set(finding, (slots[slot].get(finding) ?? 0) + seconds);
    });
    return slots.map((times) => [...times].sort((a, b) => b[1] - a[1])[0]?.[0] ?? 0);
  }
}
