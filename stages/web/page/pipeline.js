// The graph as a column of stages: inputs arc down on the left, and feedback arcs back up on the right.

import { byId, element, shape } from "./dom.js";

const SPINE = 56; // pixels from the left
const PURPOSES = new Map(
  Object.entries({
    source: "Decodes the frames",
    particles: "Scatters guesses round the target",
    integral: "Makes any rectangle quick to sum",
    scoring: "Scores each guess on the features",
    assess: "Picks the target among the clusters",
    occlusion: "Finds the part that is hidden",
    reselect: "Chooses the next frame's features",
    out: "Writes the tracks",
    record: "Writes the video",
    view: "Shows a window",
    web: "Serves this page",
  }),
);

export function showPipeline(stages) {
  const slowest = Math.max(...stages.map((stage) => stage.ms), 1e-6);
  const rows = stages.map((stage) => drawStage(stage, slowest));
  byId("stages").replaceChildren(...rows);
  const levels = new Map(stages.map(({ name }, n) => [name, rows[n].offsetTop + rows[n].offsetHeight / 2]));
  const wires = stages.flatMap(({ name, inputs }) =>
    inputs.map(([origin, delay]) => drawWire(levels.get(origin), levels.get(name), delay, rows[0].offsetHeight)),
  );
  const dots = [...levels.values()].map((level) => shape("circle", { cx: SPINE, cy: level, r: 4.5 }));
  byId("wires").replaceChildren(...wires, ...dots);
}

function drawStage({ name, ms, workers, inputs }, slowest) {
  const bar = element("span", { className: "bar" });
  bar.style.setProperty("--share", `${(100 * ms) / slowest}%`);
  const origins = new Set(inputs.map(([origin]) => origin));
  return element(
    "li",
    { title: origins.size ? `Reads ${[...origins].join(", ")}` : "" },
    element("span", { className: "name" }, name),
    element("span", { className: "purpose quiet" }, PURPOSES.get(name) ?? ""),
    element("span", { className: "quiet" }, workers ? `${workers} worker${workers > 1 ? "s" : ""}` : ""),
    bar,
    element("span", { className: "time" }, ms ? `${ms.toFixed(ms < 10 ? 2 : 0)} ms` : "–"),
  );
}

function drawWire(from, to, delay, rowHeight) {
  const rows = Math.abs(to - from) / rowHeight;
  const reach = 66 * (1 - 0.75 ** Math.max(rows - 1, 0)); // neighbours are joined straight
  const side = delay ? SPINE + 12 + 0.6 * reach : SPINE - reach;
  const d = `M${SPINE} ${from}C${side} ${from} ${side} ${to} ${SPINE} ${to}`;
  return shape("path", { d, class: delay ? "delayed" : "" });
}
