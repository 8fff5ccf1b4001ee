// Signing in and out. The token stays in this tab's storage, and travels only in a header.

import { place, remember } from "./address.js";
import { el, put } from "./dom.js";

export const token = () => sessionStorage.getItem("token");

export const authorization = (secret = token()) => (secret ? { Authorization: `Bearer ${secret}` } : {});

/** Keeps the token of a link that signs in, and takes it out of the address. Says if there was one. */
export function takeTokenFromAddress() {
  const { token: secret } = place();
  if (secret == null) return false;
  remember({ token: null });
  if (/^[!-~]+$/.test(secret)) sessionStorage.setItem("token", secret);
  return true;
}

export function signOut() {
  sessionStorage.removeItem("token");
  location.replace(location.pathname);
}

/** Replaces the whole page with a form, so that nothing read with an old token stays readable. */
export function askForToken() {
  if (document.querySelector(".sign-in")) return;
  const input = el("input", { type: "password", required: true, pattern: "\\s*[!-~]+\\s*", "aria-label": "Token" });
  const fault = el("p.fault", { role: "alert" });
  async function onsubmit(event) {
    event.preventDefault();
    const secret = input.value.trim();
    const response = await fetch("shown/caller", { headers: authorization(secret) }).catch(() => null);
    if (!response) return put(fault, "The API cannot be reached.");
    if (response.status === 401) return put(fault, "That is not the token.");
    if (!response.ok) return put(fault, `The token could not be checked: the API answered ${response.status}. Try again.`);
    sessionStorage.setItem("token", secret);
    location.reload();
  }
  const heading = el("h1", {}, token() ? "That token is not valid" : "Sign in");
  const hint = el("p", {}, "Enter your tenant's token, or the one that ", el("code", {}, "offturn token"), " prints. Only this tab keeps it.");
  sessionStorage.removeItem("token");
  document.title = "offturn";
  document.body.className = "";
  put(document.body, el("form.sign-in", { onsubmit }, heading, hint, input, fault, el("button.primary", {}, "Open")));
  input.focus();
}
