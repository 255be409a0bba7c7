// The page's state, and what each control does to it.
//
// Drawing pauses the run, and an edit stays a draft until the run continues. Boxes are sent with the step of the
// picture that they were drawn on, and the run tracks that frame again with them.

import { byId, element, keepChildren, setText } from "./dom.js";
import { Link } from "./link.js";
import { showPipeline } from "./pipeline.js";
import { Screen } from "./screen.js";
import { showPosition, showStatus } from "./status.js";
import { showEdits, showTargets } from "./targets.js";
import { showTimeline } from "./timeline.js";

const REFUSAL_SHOWN = 6000; // milliseconds
const OUTCOME_DUE = 6000; // milliseconds after the viewer's stage has closed
const WARNINGS_SHOWN = 3;

const state = {
  online: false,
  closed: false,
  rejection: "", // why the server will not take this page
  phase: null,
  over: false,
  overdue: false, // the command has not come back to say how the run ended
  failure: "",
  silence: 0, // seconds without a frame, once that is too long
  stalled: null, // the stage that holds the run up
  refusal: "",
  paced: null, // as the server last said
  picture: null,
  report: null,
  drafts: [], // each a target (null for a new one), a box (null to remove it) and a label
  sent: [], // those that await the server's answer
  redrawing: null, // the target that the next drag is for
  interrupted: false, // an edit paused the run, so it goes on when the drag ends
};
const switches = [...byId("layers").querySelectorAll("input")];
const targets = () => state.picture?.targets ?? [];
const unsent = () => state.drafts.filter((it) => !state.sent.includes(it));
const isOver = () => state.over;
const isAtRest = () => ["waiting", "paused"].includes(state.phase);
const canSteer = () => state.online && !isOver() && state.phase !== "starting";
const canEdit = () => canSteer() && state.picture !== null;

const link = new Link({
  onOpen() {
    Object.assign(state, { sent: [], rejection: "" });
    sendLayers();
  },
  onUpdate(update, bitmap) {
    const { phase, over, failure, silence, stalled, paced, picture, report } = update;
    // Only on a change, or an update that was already on its way would undo the user's click.
    if (paced !== state.paced) byId("rush").checked = !paced;
    Object.assign(state, { phase, over, failure, silence, stalled, paced, online: !update.last });
    if (update.last && phase === "finishing") setTimeout(stopAwaitingOutcome, OUTCOME_DUE);
    if (update.accepted) state.drafts = unsent();
    if (over && unsent().length) refuse("the run ended before your changes were applied");
    if (over) state.drafts = [];
    if (update.accepted || update.refused) state.sent = [];
    if (update.refused) refuse(update.refused);
    if (picture) {
      state.picture = picture;
      screen.show(picture, bitmap);
    }
    if (report) {
      state.report = report;
      showReport(report);
    }
    render();
  },
  onDown() {
    state.online = false;
    render();
  },
  onRejected(reason) {
    state.rejection = reason;
    render();
  },
});

const screen = new Screen({
  onBegin: () => state.drafts.find((it) => it.target !== null && it.target === state.redrawing) ?? begin(null, null),
  onChange: render,
  onEnd(draft, kept) {
    if (!kept) drop(draft);
    // If the pause has not reached the page yet, the picture may still change under the box: let the user look.
    if (state.interrupted && isAtRest()) play();
    Object.assign(state, { redrawing: null, interrupted: false });
    render();
  },
});

function begin(target, box) {
  if (state.phase === "running") state.interrupted = true;
  link.send({ do: "pause" });
  return draft(target, box);
}

function draft(target, box) {
  const others = state.drafts.filter((it) => target === null || it.target !== target);
  state.drafts = [...others, { target, box, label: "" }];
  render();
  return state.drafts.at(-1);
}

function drop(draft) {
  state.drafts = state.drafts.filter((it) => it !== draft);
  if (state.redrawing === draft.target) state.redrawing = null;
  render();
}

function redraw(id) {
  const { box } = targets().find((target) => target.id === id);
  state.redrawing = id;
  begin(id, box?.slice() ?? screen.middle()).node.focus();
}

function remove(id) {
  if (state.redrawing === id) state.redrawing = null;
  draft(id, null);
  if (state.phase === "running") play();
}

const play = (once = false) => sendWithEdits({ do: "play", once });

function sendWithEdits(order) {
  const edits = unsent().map(({ target, box, label }) => ({ target, box, label }));
  link.send({ ...order, edits, seen: state.picture?.step ?? null });
  Object.assign(state, { sent: state.drafts, redrawing: null, interrupted: false, refusal: "" });
}

let refusalTimer;

function refuse(reason) {
  state.refusal = reason;
  clearTimeout(refusalTimer);
  refusalTimer = setTimeout(() => {
    state.refusal = "";
    render();
  }, REFUSAL_SHOWN);
}

function stopAwaitingOutcome() {
  state.overdue = true;
  render();
}

function sendLayers() {
  link.send({ do: "layers", names: switches.filter((it) => it.checked).map((it) => it.name) });
}

function showReport({ title, attached, timeline, stages, caveat, warnings, backup }) {
  setText(byId("title"), title);
  document.title = title ? `${title} – haartrack` : "haartrack";
  showTimeline(timeline, attached || isOver() ? null : state.picture?.total);
  showPipeline(stages);
  setText(byId("caveat"), caveat);
  byId("caveat").hidden = !caveat;
  setText(byId("backup"), `The tracks are also kept in ${backup}`);
  byId("backup").hidden = !backup;
  keepChildren(byId("warnings"), new Set(warnings.slice(-WARNINGS_SHOWN)), (text) => text, () => element("li"), setText);
}

function render() {
  const { phase, picture, drafts, redrawing } = state;
  showStatus(state);
  if (picture) showPosition(picture, state.online && phase === "running" && !state.silence);
  screen.drawable = canEdit();
  screen.showDrafts(drafts);
  showTargets(targets(), { editable: canEdit(), redrawing, onRedraw: redraw, onRemove: remove });
  showEdits(drafts, { onChange: render, onDrop: drop });
  byId("nobody").hidden = targets().length + drafts.length > 0;

  setText(byId("play"), { running: "Pause", waiting: "Start", starting: "Start" }[phase ?? "starting"] ?? "Play");
  byId("play").disabled = !canSteer() || (phase === "waiting" && !drafts.length);
  byId("step").disabled = byId("rush").disabled = !canSteer();
  byId("add").disabled = !canEdit();
  byId("rush").parentNode.hidden = Boolean(picture?.live); // a live source sets its own pace
  byId("stop").disabled = !state.online;
  byId("stop").hidden = isOver() || Boolean(state.report?.attached);
  byId("close").disabled = !(state.online && isOver());
  byId("close").hidden = !isOver();
  for (const input of switches) input.disabled = !state.online || Boolean(picture?.lacking.includes(input.name));
  for (const anchor of byId("formats").children) {
    const { format } = anchor.dataset;
    if (!(state.online && state.report?.formats.includes(format))) anchor.removeAttribute("href");
    else if (!anchor.href) anchor.href = `tracks/${format}`;
  }
}

byId("play").onclick = () => (state.phase === "running" ? link.send({ do: "pause" }) : play());
byId("step").onclick = () => (state.phase === "running" ? link.send({ do: "pause" }) : play(true));
byId("add").onclick = () => begin(null, screen.middle()).node.focus();
byId("rush").onchange = ({ target }) => link.send({ do: "pace", on: !target.checked });
byId("stop").onclick = () => confirm("End the run here? The results so far are kept.") && sendWithEdits({ do: "stop" });
byId("close").onclick = () => {
  link.send({ do: "close" });
  link.wanted = false;
  state.closed = true;
  render();
};
byId("layers").onchange = sendLayers;

const shortcuts = new Map([
  [" ", byId("play")],
  ["n", byId("step")],
  ["a", byId("add")],
  ...switches.map((input, place) => [`${place + 1}`, input]),
]);
addEventListener("keydown", (event) => {
  const { key, target } = event;
  const isTyping = target.matches("[type=text]");
  const confirms = key === "Enter" && (isTyping || target.matches(".draft"));
  const isTaken = isTyping || (key === " " && target.matches("button, input"));
  const control = confirms ? byId("play") : !isTaken && shortcuts.get(key.toLowerCase());
  if (!control || event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  event.preventDefault();
  control.click();
});
