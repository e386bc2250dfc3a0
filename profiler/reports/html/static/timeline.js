// Parts and phases, C++ stages, ops built and memory against time. A stretch of it can be selected.
"use strict";

const STALL_HINT = "A stall is a flat stretch. ";
const TIMELINE_HINT =
  "Drag over a stretch, or click a part or a stage, to narrow the flame graph to it. " +
  "Later steps and idle time are cut out.";
const TIMELINE_LANES = [
  { key: "ops", title: "Ops built", height: 104, text: tickText },
  { key: "memory", title: "Memory", height: 48, text: size },
];
const BAND_HEIGHT = 22;
const LANE_GAP = 26;

/** Splits a list into runs of equal values: {value, first, end}. */
function runsOf(values) {
  const runs = [];
  for (const [index, value] of values.entries()) {
    if (runs.at(-1)?.value === value) runs.at(-1).end++;
    else runs.push({ value, first: index, end: index + 1 });
  }
  return runs;
}

/** The stretches of findings. Brief breaks that no other has are bridged, and slivers dropped. */
function stallsOf(blame) {
  const stalls = [];
  for (const run of runsOf(blame).filter(({ value }) => value)) {
    const last = stalls.at(-1);
    if (last?.value === run.value && run.first - last.end <= blame.length / 50) last.end = run.end;
    else stalls.push(run);
  }
  return stalls.filter(({ first, end }) => end - first >= blame.length / 200);
}

class Timeline {
  /** `onSelect(first, end)` gets the selected slots. */
  constructor(section, colours, onSelect) {
    Object.assign(this, { section, colours, onSelect });
    this.svg = section.querySelector("svg");
    this.readout = section.querySelector(".readout");
    this.fields = [...section.querySelectorAll("input")];
    this.svg.addEventListener("pointerdown", (event) => this.grab(event));
    this.svg.addEventListener("pointermove", (event) => this.move(event));
    this.svg.addEventListener("pointerup", (event) => this.release(event));
    this.svg.addEventListener("pointerleave", () => (this.readout.textContent = this.hint));
    section
      .querySelector(".tools > button")
      .addEventListener("click", () => this.select(0, this.slots));
    section.addEventListener("change", ({ target }) => this.type(target));
    onWidth(section, () => this.draw());
  }

  /** `blame` has a finding's number, or 0, for each slot. */
  show(data, blame) {
    Object.assign(this, { data, blame, slots: data.phases.length });
    this.slotSeconds = data.seconds / this.slots;
    this.readout.textContent = this.hint = (data.ops ? STALL_HINT : "") + TIMELINE_HINT;
    this.selected = [0, this.slots];
    this.draw();
    this.select(0, this.slots);
  }

  select(one, other) {
    const first = Math.max(0, Math.min(one, other, this.slots - 1));
    const end = Math.min(this.slots, Math.max(one, other, first + 1));
    this.selected = [first, end];
    const digits = Math.max(0, Math.ceil(-Math.log10(this.slotSeconds)));
    this.fields.forEach((field, side) => {
      field.value = Number((this.selected[side] * this.slotSeconds).toFixed(digits));
    });
    this.dimAround(first, end);
    this.onSelect(first, end);
  }

  /** A typed bound stays as it is. If it has passed the other, that one gives way. */
  type(field) {
    const [first, end] = this.fields.map(({ value }) => Math.round(value / this.slotSeconds));
    if (first < end) this.select(first, end);
    else if (field === this.fields[0]) this.select(first, this.slots);
    else this.select(0, end || this.slots);
  }

  slotAt(event) {
    const slot = this.x.invert(event.clientX - this.svg.getBoundingClientRect().left);
    return Math.max(0, Math.min(Math.round(slot), this.slots));
  }

  grab(event) {
    this.drag = {
      slot: this.slotAt(event),
      x: event.clientX,
      run: event.target.closest("[data-run]"),
    };
    this.svg.setPointerCapture(event.pointerId);
  }

  move(event) {
    const slot = this.slotAt(event);
    if (this.drag) this.dimAround(Math.min(slot, this.drag.slot), Math.max(slot, this.drag.slot));
    const { phases, stages, ops, memory } = this.data;
    const names = [phases, stages].map((band) => band?.[Math.min(slot, this.slots - 1)]);
    const facts = [...names, ops && counted(ops[slot], "op"), memory?.[slot] && size(memory[slot])];
    this.readout.textContent = `At ${duration(slot * this.slotSeconds)}: ${facts.filter(Boolean).join(", ")}`;
  }

  release(event) {
    if (!this.drag) return;
    const { slot, x, run } = this.drag;
    this.drag = null;
    if (Math.abs(event.clientX - x) > 3) this.select(slot, this.slotAt(event));
    else this.select(...(run ? JSON.parse(run.dataset.run) : [0, this.slots]));
  }

  dimAround(first, end) {
    const cover = (from, to) => shape("rect", { ...this.span(from, to), height: this.bottom });
    this.dimmer.replaceChildren(cover(0, first), cover(end, this.slots));
  }

  span(first, end) {
    return { x: this.x(first), width: this.x(end) - this.x(first) };
  }

  draw() {
    const { width } = this.svg.getBoundingClientRect();
    // A page in a notebook has no width until it is laid out, and is then drawn again.
    this.x = vendor.scaleLinear([0, this.slots], [58, Math.max(width - 14, 59)]);
    this.top = this.bottom = this.data.stages ? 2 * BAND_HEIGHT + 1 : BAND_HEIGHT;
    const lanes = TIMELINE_LANES.filter(({ key }) => this.data[key]).map((lane) => this.lane(lane));
    const seconds = vendor.scaleLinear([0, this.data.seconds], this.x.range());
    const ticks = seconds.ticks(width / 110);
    this.dimmer = shape("g", { class: "dimmer" });
    this.svg.setAttribute("height", this.bottom + 20);
    this.svg.replaceChildren(
      ...runsOf(this.data.phases).map((run) => this.band(run, "phase", 0)),
      ...runsOf(this.data.stages ?? [])
        .filter(({ value }) => value)
        .map((run) => this.band(run, "stage", BAND_HEIGHT + 1)),
      ...stallsOf(this.blame).map((run) => this.stall(run)),
      ...lanes,
      xAxis(seconds, ticks, this.bottom, width, (tick) => `${tickText(tick)} s`),
      this.dimmer,
    );
    this.dimAround(...this.selected);
  }

  band({ value, first, end }, kind, y) {
    const box = { ...this.span(first, end), y, height: BAND_HEIGHT };
    const fill = this.colours.get(this.data.phases[first]) ?? "gray";
    const fits = box.width > 7 * value.length + 10;
    const label = shape("text", { x: box.x + 6, y: y + 15 }, fits ? value : "");
    const isPale = this.data.pale.includes(value);
    const run = { class: isPale ? `${kind} pale` : kind, "data-run": `[${first},${end}]` };
    return shape("g", run, shape("rect", { ...box, fill }), label);
  }

  stall({ value, first, end }) {
    const box = { ...this.span(first, end), y: this.top, height: this.bottom - this.top };
    const blamed = this.blame.slice(first, end).filter((one) => one === value).length;
    const steady = blamed > 0.85 * (end - first);
    const label = `Finding ${value}${steady ? "" : ", on and off"}`;
    const isPastTitle = box.x + (box.width - 8 * label.length) / 2 > this.x(0) + 70;
    const text = box.width > 9 * label.length && isPastTitle && box.height ? label : "";
    const place = { x: box.x + box.width / 2, y: this.top + 17, "text-anchor": "middle" };
    const run = { class: steady ? "stall" : "stall on-and-off", "data-run": `[${first},${end}]` };
    return shape("g", run, shape("rect", box), shape("text", place, text));
  }

  /** Draws one curve below all that is there. */
  lane({ key, title, height, text }) {
    const top = this.bottom + LANE_GAP;
    this.bottom = top + height;
    const values = this.data[key];
    const y = vendor.scaleLinear([0, Math.max(1, ...values)], [this.bottom, top]).nice(height / 40);
    const points = values.flatMap((value, slot) =>
      value === null ? [] : [[this.x(slot), y(value)]],
    );
    const floor = points.length
      ? [
          [points.at(-1)[0], this.bottom],
          [points[0][0], this.bottom],
        ]
      : [];
    return shape(
      "g",
      { class: `lane ${key}` },
      yAxis(y, ticksFor(y, height / 40, [0]), this.x, text),
      shape("polygon", { points: [...points, ...floor] }),
      shape("polyline", { points }),
      shape("text", { class: "title", x: this.x(0) + 4, y: top - 9 }, title),
    );
  }
}
