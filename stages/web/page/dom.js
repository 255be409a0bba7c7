// Small helpers. Text only ever enters the page as text nodes, so a label cannot become markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

/** Leaves equal text alone, so that a screen reader does not say it again. */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

const nodesOf = new WeakMap();

/** Give `parent` a child for each item. A child lasts as long as its key, so it keeps focus and clicks. */
export function keepChildren(parent, items, keyOf, create, update) {
  const old = nodesOf.get(parent) ?? new Map();
  const nodes = new Map();
  for (const item of items) {
    const node = old.get(keyOf(item)) ?? parent.appendChild(create(item));
    nodes.set(keyOf(item), node);
    update(node, item);
  }
  for (const [key, node] of old) if (!nodes.has(key)) node.remove();
  nodesOf.set(parent, nodes);
}

export const nameOf = ({ id, label }) => (label ? `${id} · ${label}` : `Target ${id}`);
