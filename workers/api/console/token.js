// The API's token. It stays in this tab's storage, and travels only in a header.

import { el, put } from "./dom.js";

export const token = () => sessionStorage.getItem("token");

export const authorization = (secret = token()) => (secret ? { Authorization: `Bearer ${secret}` } : {});

/** Replaces the whole page with a form, so that nothing read with an old token stays readable. */
export function askForToken() {
  if (document.querySelector(".sign-in")) return;
  const input = el("input", { type: "password", required: true, pattern: "\\s*[!-~]+\\s*", "aria-label": "Token" });
  const fault = el("p.fault", { role: "alert" });
  async function onsubmit(event) {
    event.preventDefault();
    const secret = input.value.trim();
    const response = await fetch("metrics", { headers: authorization(secret) }).catch(() => null);
    if (!response) return put(fault, "The API cannot be reached.");
    if (response.status === 401) return put(fault, "That is not the token.");
    sessionStorage.setItem("token", secret);
    location.reload();
  }
  const heading = el("h1", {}, token() ? "The API's token has changed" : "This API needs its token");
  const hint = el("p", {}, "Enter the value of OFFTURN_API_TOKEN. Only this tab keeps it.");
  sessionStorage.removeItem("token");
  document.title = "offturn";
  document.body.className = "";
  put(document.body, el("form.sign-in", { onsubmit }, heading, hint, input, fault, el("button.primary", {}, "Open")));
  input.focus();
}
