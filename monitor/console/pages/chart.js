// Lines over time. A point is [seconds ago, depth, in/s, out/s], and the oldest comes first.

import { h } from "./dom.js";
import { stale } from "./freshness.js";
import { card, heading } from "./parts.js";

/** @typedef {[label: string, column: number, tone: import("./parts.js").Tone]} Series */

/** The next of 1, 2, 4, 10, 20 and so on, so that half of it is round too. @param {number} value */
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 2)));
  return power * ([1, 2, 4, 6, 10].find((step) => step * power >= Math.max(value, 2)) ?? 10);
}

/** In a box of 100 by 100. The line breaks where samples are missing. @param {number[][]} points @param {Series} series @param {number} span @param {number} top */
function draw(points, [, column, tone], span, top) {
  const steps = points.slice(1).map((point, place) => points[place][0] - point[0]);
  const usual = [...steps].sort((a, b) => a - b)[steps.length >> 1];
  /** @type {string[][][]} */
  const runs = [];
  points.forEach((point, place) => {
    if (place === 0 || steps[place - 1] > 4 * usual) runs.push([]);
    runs[runs.length - 1].push([(100 - (100 * point[0]) / span).toFixed(2), (100 - (100 * point[column]) / top).toFixed(2)]);
  });
  return [
    h(`path.area.${tone}`, { d: runs.map((run) => `M${run[0][0]},100 L${run.join(" ")} V100`).join("") }),
    h(`path.line.${tone}`, { d: runs.map((run) => `M${run.join(" ")}`).join("") }),
  ];
}

const box = { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img" };

/** @param {string} title @param {number[][]} points @param {Series[]} all */
function chart(title, points, all) {
  const minutes = [1, 2, 5, 10, 20].find((each) => 60 * each >= (points[0]?.[0] ?? 0)) ?? 30;
  const top = roundUp(Math.max(0, ...points.flatMap((point) => all.map(([, column]) => point[column]))));
  const scale = [top, top / 2, 0].map((value) => h("span", {}, value.toLocaleString("en", { notation: "compact" })));
  const legends = all.map(([label, , tone]) => h(`span.legend.${tone}`, {}, label));
  const lines = all.map((series) => draw(points, series, 60 * minutes, top));
  return card(
    title,
    heading(title, legends),
    h(
      "div.plot",
      {},
      h("div.scale.upright", {}, scale),
      h("svg", { ...box, "aria-label": title }, h("path.grid", { d: "M0,0H100M0,50H100M0,100H100" }), lines),
      h("span"),
      h("div.scale", {}, h("span", {}, `${minutes} min ago`), h("span", {}, stale() ? "last update" : "now")),
    ),
  );
}

/** @param {number[][]} points */
export function charts(points) {
  const depth = chart("Depth", points, [["waiting", 1, "warn"]]);
  return h("div.split", {}, depth, chart("Messages a second", points, [["in", 2, "accent"], ["out", 3, "good"]]));
}

/** The depth over two minutes. @param {number[][]} points */
export function sparkline(points) {
  const top = Math.max(1, ...points.map((point) => point[1]));
  return h("svg.spark", { ...box, "aria-label": "Depth over two minutes" }, draw(points, ["", 1, "warn"], 120, top));
}
