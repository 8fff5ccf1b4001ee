// Builds the page from nodes alone. No string is ever parsed as markup, and the CSP forbids it.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) node.setAttribute(name, value);
  }
  node.append(...present(children));
  return node;
}

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** An element, from a name such as `div.card.wide`. */
export function el(name, attributes = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = fill(document.createElement(tag), attributes, children);
  node.classList.add(...classes);
  return node;
}

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const put = (parent, ...children) => parent.replaceChildren(...present(children));

const built = new WeakMap();

/** Shows one node an item. An unchanged item keeps its node, and so its focus and selection. */
export function reconcile(parent, items, build) {
  const before = built.get(parent) ?? new Map();
  const after = new Map();
  for (const item of items) {
    const key = JSON.stringify(item);
    after.set(key, before.get(key) ?? build(item));
  }
  for (const [key, node] of before) if (!after.has(key)) node.remove();
  let next = parent.firstChild;
  for (const node of after.values()) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
  built.set(parent, after);
}

export const tag = (kind, text = kind) => el("span.tag", { "data-kind": kind }, text);

export const table = (headings, rows) =>
  el(
    "table",
    {},
    el("thead", {}, el("tr", {}, headings.map((text) => el("th", {}, text)))),
    el("tbody", {}, rows.map((row) => el("tr", {}, row.map((cell) => el("td", {}, cell))))),
  );

export const figure = (count, one, many = `${one}s`) =>
  el("div.figure", {}, el("b", {}, count == null ? "–" : number(count)), count === 1 ? one : many);

export const number = (value) => value.toLocaleString("en");

export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

export function duration(seconds) {
  const units = [["d", 86400], ["h", 3600], ["min", 60]];
  const [unit, size] = units.find(([, size]) => seconds >= size) ?? ["s", 1];
  return `${Math.floor(seconds / size)} ${unit}`;
}

export function ago(timestamp) {
  const seconds = Date.now() / 1000 - timestamp;
  return seconds < 60 ? "just now" : `${duration(seconds)} ago`;
}

let toastTimer;

export function toast(text) {
  const node = document.querySelector("#toast");
  node.textContent = text;
  node.hidden = false;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (node.hidden = true), 6000);
}

/** Opens a dialog. With `action`, its button runs `onSubmit`, whose error keeps it open. */
export function dialog({ title, action, onSubmit, wide }, ...content) {
  const fault = el("p.fault", { role: "alert" });
  const button = action && el("button.primary", {}, action);
  const close = el("button", { type: "button", onclick: () => node.close() }, action ? "Cancel" : "Close");
  async function onsubmit(event) {
    event.preventDefault();
    button.disabled = true;
    try {
      await onSubmit();
      node.close();
    } catch (error) {
      fault.textContent = error.message;
    }
    button.disabled = false;
  }
  const body = el("div.scroll", {}, content);
  const form = el("form", { onsubmit }, el("h2", {}, title), body, fault, el("footer", {}, close, button));
  const node = el(wide ? "dialog.wide" : "dialog", { "aria-label": title, onclose: () => node.remove() }, form);
  document.body.append(node);
  node.showModal();
  return node;
}
