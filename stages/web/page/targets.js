// The list of targets, and of the edits that wait for the run to move.

import { byId, element, keepChildren, nameOf, setText } from "./dom.js";

const button = (text, onclick) => element("button", { className: "small", onclick }, text);

export function showTargets(targets, { editable, redrawing, onRedraw, onRemove }) {
  const create = ({ id }) =>
    element(
      "li",
      {},
      element("div", {}, element("bdi", { className: "name" }), element("span", { className: "state" })),
      Object.assign(button("Redraw", () => onRedraw(id)), { ariaLabel: `Redraw target ${id}` }),
      Object.assign(button("Remove", () => onRemove(id)), { ariaLabel: `Remove target ${id}` }),
    );
  keepChildren(byId("targets"), targets, (target) => target.id, create, (row, target) => {
    const [{ children: [name, state] }, redraw, remove] = row.children;
    row.className = target.state;
    setText(name, nameOf(target));
    setText(state, `${target.state} · ${target.score.toFixed(2)}`);
    redraw.disabled = remove.disabled = !editable;
    redraw.ariaPressed = redrawing === target.id;
  });
}

export function showEdits(drafts, { onChange, onDrop }) {
  const create = (draft) => {
    const row = element("li", {}, element("span"), button("Undo", () => onDrop(draft)));
    if (draft.target === null) {
      const field = element("input", { type: "text", maxLength: 200, placeholder: "Label (optional)" });
      field.ariaLabel = "Label of the new target";
      field.oninput = () => {
        draft.label = field.value.toWellFormed?.() ?? field.value;
        onChange();
      };
      row.firstChild.after(field);
    }
    return row;
  };
  keepChildren(byId("edits"), drafts, (draft) => draft, create, (row, { target, box }) => {
    setText(row.firstChild, target === null ? "New" : `${box ? "Redraw" : "Remove"} target ${target}`);
  });
}
