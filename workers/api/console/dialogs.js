// Dialogs, and the toast that says what came of an action.

import { button, el } from "./dom.js";

const TOAST_MILLISECONDS = 8000;
const toastNode = document.querySelector("#toast");
let toastTimer;

// The second click of a double click would land on whatever the first one brought under the pointer.
addEventListener(
  "click",
  (event) => {
    if (event.detail < 2 || !event.target.closest("button")) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);

export function toast(text) {
  toastNode.textContent = text;
  toastNode.hidden = false;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (toastNode.hidden = true), TOAST_MILLISECONDS);
}

/** Opens a dialog. With `action`, its button runs `onSubmit`, whose error keeps it open. */
export function dialog({ title, action, onSubmit, wide, extra }, ...content) {
  const fault = el("p.fault", { role: "alert" });
  const submit = action && el("button.primary", {}, action);
  const close = button(action ? "Cancel" : "Close", () => node.close());
  async function onsubmit(event) {
    event.preventDefault();
    submit.disabled = true;
    try {
      await onSubmit();
      node.close();
    } catch (error) {
      fault.textContent = error.message;
    }
    submit.disabled = false;
  }
  const body = el("div.scroll", {}, content);
  const form = el("form", { onsubmit }, el("h2", {}, title), body, fault, el("footer", {}, extra, close, submit));
  const node = el(wide ? "dialog.wide" : "dialog", { "aria-label": title, onclose: () => node.remove() }, form);
  document.body.append(node);
  node.showModal();
  return node;
}

export const closeDialogs = () => document.querySelectorAll("dialog").forEach((node) => node.close());
