// What the page says about the run, in words.

import { byId, setText } from "./dom.js";

const RATE_WINDOW = 2000; // milliseconds

/** The name of the state, its colour, the advice above the picture, and how loudly to give that. */
function describe(state) {
  if (state.closed) return ["Closed", "", "The viewer has closed. You can leave this page.", "urgent"];
  if (state.rejection) return ["Not admitted", "lost", state.rejection, "lost"];
  return state.over ? describeOutcome(state) : describeProgress(state);
}

function describeOutcome({ phase, failure, online, overdue, report }) {
  if (phase === "failed") return ["Failed", "lost", report.attached ? `Error: ${failure}` : `The run failed: ${failure}`, "lost"];
  if (phase === "detached") return ["Detached", "", "This viewer has detached. The run goes on without it.", "urgent"];
  if (phase === "interrupted") return ["Interrupted", "occluded", "The command was interrupted, and has quit.", "urgent"];
  if (phase === "finishing" && !overdue) return ["Finishing", "", "Closing the files.", ""];
  if (phase !== "ended") return ["Stopped", "occluded", "The viewer has stopped. The terminal has the outcome.", "urgent"];
  const next = online ? "Download the results, then close." : "The viewer has closed.";
  if (report.warnings.length) return ["Ended with warnings", "occluded", `The run has ended with warnings. ${next}`, "urgent"];
  return ["Ended", "", `The run has ended. ${next}`, "urgent"];
}

function describeProgress({ phase, online, silence, stalled, picture, drafts, redrawing }) {
  if (!phase) return ["Connecting", "", "Connecting to the run.", ""];
  if (!online) return ["No connection", "lost", "The connection to the run is lost. Trying again.", "lost"];
  if (stalled && (silence || phase === "starting")) return ["Stalled", "lost", `The stage '${stalled}' is stuck on one frame.`, "lost"];
  if (silence) return ["No frames", "lost", `No frame has come for ${silence} seconds.`, "lost"];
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
  const refusal = state.refusal && `Refused: ${state.refusal}.`;
  setText(byId("advice"), state.over ? `${refusal} ${advice}`.trim() : refusal || advice);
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
