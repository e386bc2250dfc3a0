// Draws every `figure.plot` (see the `plot` macro), and lends its axes to other charts.
"use strict";

const CHARACTER_WIDTH = 7; // at the most, in an axis's label

function tickText(value) {
  const notation = Math.abs(value) >= 1e6 ? "compact" : "standard";
  return value.toLocaleString("en", { notation, maximumSignificantDigits: 4 });
}

/** Labels along the bottom, at the height `y`. One that would cross `width` ends there. */
function xAxis(x, ticks, y, width, text = tickText) {
  const label = (tick) => {
    const fits = x(tick) + (CHARACTER_WIDTH * text(tick).length) / 2 <= width;
    const place = { x: fits ? x(tick) : width - 1, "text-anchor": fits ? "middle" : "end" };
    return shape("text", { ...place, y: y + 15 }, text(tick));
  };
  return shape("g", { class: "axis" }, ...ticks.map(label));
}

/** Grid lines across the range of `x`, with labels to their left. */
function yAxis(y, ticks, x, text = tickText) {
  const [x1, x2] = x.range();
  const line = (tick) => [
    shape("line", { x1, x2, y1: y(tick), y2: y(tick) }),
    shape("text", { x: x1 - 7, y: y(tick) + 4, "text-anchor": "end" }, text(tick)),
  ];
  return shape("g", { class: "axis" }, ...ticks.flatMap(line));
}

/** Round values for an axis, and only whole ones if all of its values are whole. */
function ticksFor(scale, count, values) {
  const ticks = scale.ticks(count);
  return values.every(Number.isInteger) ? ticks.filter(Number.isInteger) : ticks;
}

const PLOT_MARKS = {
  points: (points, x, y) => points.map(([a, b]) => shape("circle", { cx: x(a), cy: y(b), r: 3 })),
  line: (points, x, y) => [shape("polyline", { points: points.map(([a, b]) => [x(a), y(b)]) })],
  bars(points, x, y) {
    const width = Math.min(Math.max(0.8 * (x(barGap(points)) - x(0)), 1), 48);
    const bar = ([a, b]) => ({
      x: x(a) - width / 2,
      y: y(b),
      width,
      height: Math.abs(y(0) - y(b)),
    });
    return points.map((point) => shape("rect", bar(point)));
  },
};

function barGap(points) {
  const places = [...new Set(points.map(([a]) => a))].sort((a, b) => a - b);
  return places.length > 1 ? Math.min(...places.slice(1).map((a, index) => a - places[index])) : 1;
}

function drawPlot(svg, series) {
  const { width, height } = svg.getBoundingClientRect();
  const points = series.flatMap((one) => one.points);
  const [xs, ys] = [points.map(([a]) => a), points.map(([, b]) => b)];
  const x = vendor.scaleLinear([56, width - 18]);
  if (series.some((one) => one.style === "bars")) {
    const margin = 0.6 * barGap(points);
    x.domain([Math.min(...xs) - margin, Math.max(...xs) + margin]);
  } else {
    x.domain([Math.min(0, ...xs), Math.max(...xs) || 1]).nice(5);
  }
  const y = vendor
    .scaleLinear([Math.min(0, ...ys), Math.max(...ys) || 1], [height - 20, 8])
    .nice(3);
  const marks = ({ style, points, colour = "var(--culprit)" }) =>
    shape("g", { class: "marks", style: `color:${colour}` }, ...PLOT_MARKS[style](points, x, y));
  svg.replaceChildren(
    yAxis(y, ticksFor(y, 3, ys), x),
    xAxis(x, ticksFor(x, 5, xs), y.range()[0], width),
    ...series.map(marks),
  );
}

for (const figure of document.querySelectorAll("figure.plot")) {
  onWidth(figure, () => drawPlot(figure.querySelector("svg"), JSON.parse(figure.dataset.series)));
}
