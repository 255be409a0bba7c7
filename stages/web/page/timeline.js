// Each target's score as a line, over bands for its state.

import { byId, element, nameOf, setText, shape } from "./dom.js";

const STATES = { t: "tracked", o: "occluded", l: "lost" };

/** `total` is the number of frames that the run expects, if it knows and this viewer saw it begin. */
export function showTimeline({ first, last, stride, lanes }, total) {
  const length = Math.max(last - first + 1, total ?? 0);
  byId("lanes").replaceChildren(...lanes.map((lane) => drawLane(lane, length / stride)));
  const [start, end] = byId("axis").children;
  setText(start, lanes.length ? `frame ${first}` : "");
  setText(end, lanes.length ? `${first + length - 1}` : "");
}

function drawLane(lane, bins) {
  const states = lane.scores.map((score, bin) => (score === null ? " " : lane.states[bin])).join("");
  const bands = [...states.matchAll(/(\w)\1*/g)].map((span) =>
    shape("rect", { class: STATES[span[1]], x: span.index, width: span[0].length, y: -8, height: 116 }),
  );
  const line = lane.scores.map((score, bin) =>
    score === null ? "" : `${(lane.scores[bin - 1] ?? null) === null ? "M" : "L"}${bin + 0.5} ${100 - score}`,
  );
  const spans = (letter) => states.match(new RegExp(`${letter}+`, "g"))?.length ?? 0;
  const chart = {
    viewBox: `0 -8 ${bins} 116`,
    preserveAspectRatio: "none",
    role: "img",
    "aria-label": `Spans occluded: ${spans("o")}. Spans lost: ${spans("l")}.`,
  };
  return element(
    "div",
    { className: "lane" },
    element("bdi", { className: "name" }, nameOf(lane)),
    shape("svg", chart, ...bands, shape("path", { d: line.join("") })),
  );
}
