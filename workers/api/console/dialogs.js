// Dialogs, and the toast that says what came of an action.

import { busy, button, el } from "./dom.js";

const TOAST_MILLISECONDS = 8000;
const toastNode = document.querySelector("#toast");
let toastTimer;

// Buttons ignore the second click of a double click, which would land on whatever the first one brought
// under the pointer. Those marked `aria-disabled` ignore every click.
addEventListener(
  "click",
  (event) => {
    const pressed = event.target.closest("button");
    if (!pressed || (event.detail < 2 && !pressed.ariaDisabled)) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);

export function toast(text, state = "good") {
  toastNode.dataset.state = state;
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
    submit.ariaDisabled = true;
    try {
      await busy(submit, onSubmit());
      node.close();
    } catch (error) {
      fault.textContent = error.message;
    }
    submit.ariaDisabled = null;
  }
  const body = el("div.scroll", {}, content);
  const form = el("form", { onsubmit }, el("h2", {}, title), body, fault, el("footer", {}, extra, close, submit));
  const node = el(wide ? "dialog.wide" : "dialog", { "aria-label": title, onclose: () => node.remove() }, form);
  document.body.append(node);
  node.showModal();
  return node;
}

export const closeDialogs = () => document.querySelectorAll("dialog").forEach((node) => node.close());
