// The picture, the boxes on it, and drawing new ones with a pointer or the keyboard.

import { byId, element, keepChildren, nameOf, setText } from "./dom.js";

const SLIP = 5; // screen pixels that a pointer may move and still be a click
const SMALLEST = 2; // frame pixels
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export class Screen {
  #node = byId("screen");
  #canvas = byId("picture");
  #size = [640, 360];
  #drag = null;

  /** `onBegin()` gives the draft that a drag will shape. `onEnd(draft, kept)` follows, or a key that drops one. */
  constructor({ onBegin, onChange, onEnd }) {
    Object.assign(this, { onBegin, onChange, onEnd });
    this.#node.onpointerdown = (event) => this.#press(event);
    this.#node.onpointermove = (event) => this.#move(event);
    this.#node.onpointerup = this.#node.onpointercancel = (event) => this.#release(event);
    // Or Chromium takes a quick drag for a fling, and spends the next tap on stopping it.
    this.#node.addEventListener("touchmove", (event) => this.#drag && event.preventDefault(), { passive: false });
  }

  set drawable(on) {
    this.#node.classList.toggle("drawable", on);
  }

  show(picture, bitmap) {
    this.#size = picture.size;
    this.#node.style.setProperty("--aspect", picture.size[0] / picture.size[1]);
    if (this.#canvas.width !== bitmap.width) this.#canvas.width = bitmap.width;
    if (this.#canvas.height !== bitmap.height) this.#canvas.height = bitmap.height;
    this.#canvas.getContext("bitmaprenderer").transferFromImageBitmap(bitmap);
    const located = picture.targets.filter((target) => target.box);
    const create = () => element("div", {}, element("span"));
    keepChildren(byId("boxes"), located, (target) => target.id, create, (node, target) => {
      const caption = [target.id, target.label.slice(0, 24), target.state, target.score.toFixed(2)];
      this.#place(node, target.box, target.state, caption.filter((part) => part !== "").join(" · "));
    });
    const lost = picture.targets.filter((target) => !target.box);
    setText(byId("missing"), lost.map((target) => `${nameOf(target)} · lost`).join("\n"));
  }

  showDrafts(drafts) {
    const create = (draft) => {
      const onkeydown = (event) => this.#nudge(event, draft);
      return (draft.node = element("div", { tabIndex: 0, role: "application", onkeydown }, element("span")));
    };
    keepChildren(byId("drafts"), drafts.filter((draft) => draft.box), (draft) => draft, create, (node, draft) => {
      this.#place(node, draft.box, "draft", draft.target === null ? draft.label || "new" : `${draft.target} redrawn`);
      node.ariaLabel = `Box at ${draft.box.map(Math.round).join(", ")}. Arrows move it; with Shift they size it.`;
    });
  }

  /** A box to start from, for those who draw with the keyboard. */
  middle() {
    const [width, height] = this.#size;
    const side = Math.max(Math.round(Math.min(width, height) / 5), SMALLEST);
    return [Math.round((width - side) / 2), Math.round((height - side) / 2), side, side];
  }

  #place(node, [x, y, w, h], kind, caption) {
    const [width, height] = this.#size;
    const share = (value, whole) => `${(100 * value) / whole}%`;
    Object.assign(node.style, {
      left: share(x, width),
      top: share(y, height),
      width: share(w, width),
      height: share(h, height),
    });
    node.className = `box ${kind}`;
    node.classList.toggle("high", y < 0.08 * height); // keep the caption in the picture
    node.classList.toggle("right", x + w / 2 > 0.55 * width);
    setText(node.firstChild, caption);
  }

  #inFrame({ clientX, clientY }) {
    const { left, top, width, height } = this.#node.getBoundingClientRect();
    const shares = [(clientX - left) / width, (clientY - top) / height];
    return shares.map((share, axis) => Math.round(clamp(share, 0, 1) * this.#size[axis]));
  }

  #press(event) {
    if (!event.isPrimary || event.button !== 0 || !this.#node.classList.contains("drawable")) return;
    this.#node.setPointerCapture(event.pointerId);
    this.#drag = { press: event, corner: this.#inFrame(event), draft: null };
  }

  #move(event) {
    const drag = this.#drag;
    if (event.pointerId !== drag?.press.pointerId) return;
    const moved = Math.hypot(event.clientX - drag.press.clientX, event.clientY - drag.press.clientY);
    if (!drag.draft && moved < SLIP) return;
    const [[x0, y0], [x1, y1]] = [drag.corner, this.#inFrame(event)];
    drag.draft ??= this.onBegin();
    drag.draft.box = [Math.min(x0, x1), Math.min(y0, y1), Math.abs(x1 - x0), Math.abs(y1 - y0)];
    this.onChange();
  }

  #release(event) {
    if (event.pointerId !== this.#drag?.press.pointerId) return;
    const { draft } = this.#drag;
    this.#drag = null;
    if (draft) this.onEnd(draft, event.type === "pointerup" && Math.min(...draft.box.slice(2)) >= SMALLEST);
  }

  #nudge(event, draft) {
    if (["Escape", "Delete", "Backspace"].includes(event.key)) return this.onEnd(draft, false);
    if (!(event.key in ARROWS)) return;
    event.preventDefault();
    const stride = Math.max(Math.round(this.#size[0] / 320), 1);
    ARROWS[event.key].forEach((sign, axis) => {
      const [start, side, whole] = [draft.box[axis], draft.box[axis + 2], this.#size[axis]];
      if (event.shiftKey) draft.box[axis + 2] = clamp(side + sign * stride, SMALLEST, whole - start);
      else draft.box[axis] = clamp(start + sign * stride, 0, whole - side);
    });
    this.onChange();
  }
}
