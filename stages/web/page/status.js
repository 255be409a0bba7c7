// What the page says about the run, in words.

import { byId, setText } from "./dom.js";

const RATE_WINDOW = 2000; // milliseconds

/** The name of the state, its colour, the advice above the picture, and how loudly to give that. */
function describe({ phase, failure, online, closed, picture, drafts, redrawing }) {
  if (closed) return ["Closed", "", "The viewer has closed. You can leave this page.", "urgent"];
  if (phase === "failed") return ["Failed", "lost", `The run failed: ${failure}`, "lost"];
  if (phase === "ended" && online) return ["Ended", "", "The run has ended. Download the results, then close.", "urgent"];
  if (phase === "ended") return ["Ended", "", "The run is over, and its results are not being served.", "urgent"];
  if (!phase) return ["Connecting", "", "Connecting to the run.", ""];
  if (!online) return ["No connection", "lost", "The connection to the run is lost. Trying again.", "lost"];
  if (phase === "starting") return ["Starting", "", "Waiting for the first frame.", ""];
  if (phase === "running") return ["Tracking", "tracked", "Drag on the picture to add a target.", ""];
  if (phase === "waiting") {
    const advice = drafts.length ? "Drag more boxes, or press Start." : "Drag a box around anything, then press Start.";
    return ["Waiting for you", "occluded", advice, "urgent"];
  }
  const name = phase === "pausing" ? "Pausing" : "Paused";
  if (!picture) return [name, "occluded", "The run is paused. Press Step to see a frame.", "urgent"];
  if (redrawing !== null) return [name, "occluded", `Drag a new box around target ${redrawing}.`, "urgent"];
  if (drafts.length) return [name, "occluded", "Your changes apply when you press Play or Step.", "urgent"];
  return [name, "occluded", "Drag on the picture to add a target.", ""];
}

export function showStatus(state) {
  const [name, colour, advice, tone] = describe(state);
  setText(byId("phase"), name);
  byId("phase").className = colour;
  setText(byId("advice"), state.refusal ? `Refused: ${state.refusal}` : advice);
  byId("advice").className = state.refusal ? "lost" : tone;
}

const arrivals = [];

export function showPosition({ step, index, time, total }, running) {
  const now = performance.now();
  arrivals.push({ now, step });
  while (arrivals.length > (running ? 2 : 1) && (!running || now - arrivals[0].now > RATE_WINDOW)) arrivals.shift();
  const seconds = (now - arrivals[0].now) / 1000;
  const parts = [
    total && index <= step ? `frame ${index} of ${total}` : `frame ${index}`, // not after a late start
    `${Math.floor(time / 60)}:${(Math.floor((time % 60) * 10) / 10).toFixed(1).padStart(4, "0")}`,
    seconds > 0.5 && `${((step - arrivals[0].step) / seconds).toFixed(0)} fps`,
  ];
  setText(byId("position"), parts.filter(Boolean).join(" · "));
}
