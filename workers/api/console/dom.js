// Builds the page from nodes alone. No string is ever parsed as markup, and the CSP forbids it.

import { number } from "./wording.js";

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) node.setAttribute(name, value);
  }
  node.append(...present(children));
  return node;
}

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** Makes an element from a name such as `div.card.wide`. */
export function el(name, attributes = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = fill(document.createElement(tag), attributes, children);
  node.classList.add(...classes);
  return node;
}

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Replaces the children of a node. */
export const put = (parent, ...children) => keepingFocus(parent, () => parent.replaceChildren(...present(children)));

/** Makes a change, and gives the keyboard's focus back to the same control of the row with the same `data-key`. */
function keepingFocus(parent, change) {
  const focused = document.activeElement;
  if (focused === parent || !parent.contains(focused)) return change();
  const controls = (row) => [row, ...row.querySelectorAll("a, button, input")];
  const row = focused.closest("[data-key]");
  const index = row && controls(row).indexOf(focused);
  change();
  const successor = row && [...parent.querySelectorAll("[data-key]")].find((each) => each.dataset.key === row.dataset.key);
  const target = focused.isConnected ? focused : ((successor && controls(successor)[index]) ?? parent);
  // If the row has gone, Tab goes on from its list rather than from the top of the page.
  if (target === parent && !parent.hasAttribute("tabindex")) parent.tabIndex = -1;
  target.focus({ preventScroll: true });
}

const waits = new WeakMap();

/** Shows that a node is loading until the promise settles, and returns the promise's result. */
export async function busy(node, promise) {
  const count = (step) => (node.ariaBusy = waits.set(node, (waits.get(node) ?? 0) + step).get(node) > 0 || null);
  count(1);
  try {
    return await promise;
  } finally {
    count(-1);
  }
}

const built = new WeakMap();

/** Shows one node for each item. An unchanged item keeps its node, and so its focus and selection. */
export function reconcile(parent, items, build) {
  const before = built.get(parent) ?? new Map();
  const after = new Map();
  for (const item of items) {
    const key = JSON.stringify(item);
    after.set(key, before.get(key) ?? build(item));
  }
  keepingFocus(parent, () => {
    for (const [key, node] of before) if (!after.has(key)) node.remove();
    let next = parent.firstChild;
    for (const node of after.values()) {
      if (node === next) next = next.nextSibling;
      else parent.insertBefore(node, next);
    }
  });
  built.set(parent, after);
}

export const button = (label, onclick, name = "button") => el(name, { type: "button", onclick }, label);

export const tag = (kind, text = kind) => el("span.tag", { "data-kind": kind }, text);

export const spinner = (title) => el("span.spinner", { title });

export const table = (headings, rows) =>
  el(
    "table",
    {},
    el("thead", {}, el("tr", {}, headings.map((text) => el("th", {}, text)))),
    el("tbody", {}, rows.map((row) => el("tr", {}, row.map((cell) => el("td", {}, cell))))),
  );

/** Shows a large number over its label. */
export const figure = (count, one, many = `${one}s`) =>
  el("div.figure", {}, el("b", {}, count == null ? "–" : number(count)), count === 1 ? one : many);

/** Makes a button that copies a text. Browsers offer a clipboard only on loopback and with TLS. */
export const copyButton = (text, label = "Copy") =>
  navigator.clipboard &&
  button(label, ({ target }) =>
    navigator.clipboard.writeText(text).then(
      () => put(target, "Copied"),
      () => put(target, "The browser refused"),
    ),
  );
