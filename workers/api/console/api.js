// Calls the API. Every call ends, with an answer or with an error that a person can read.

import { place } from "./address.js";
import { askForToken, authorization } from "./token.js";

/** The API gives up on a worker after 30 seconds, and its error says more than ours. */
const PATIENCE_SECONDS = 35;

/** Sends a request and returns its response. An error has the API's `code`, if the API gave one. */
export async function request(path, { accept = [], ...options } = {}) {
  const response = await fetch(path, { ...options, headers: authorization() }).catch(unanswered);
  if (response.ok || accept.includes(response.status)) return response;
  if (response.status === 401) {
    askForToken();
    return new Promise(() => {}); // The page starts afresh once it has a token.
  }
  // A proxy in between may answer with a page of its own.
  const body = await response.json().catch(() => ({}));
  const { code, message = `The API answered ${response.status}.` } = body.error ?? {};
  throw Object.assign(new Error(message), { code });
}

function unanswered({ name }) {
  const frozen = "The API does not answer. It, Redis or the database may be frozen.";
  throw new Error(name === "TimeoutError" ? frozen : "The API cannot be reached.");
}

/** Sends a request and returns its JSON. */
export async function call(path, { seconds = PATIENCE_SECONDS, signal, ...options } = {}) {
  const signals = [AbortSignal.timeout(1000 * seconds), signal].filter(Boolean);
  const response = await request(path, { ...options, signal: AbortSignal.any(signals) });
  return response.json().catch(unanswered);
}

/** Sends an event for the tenant in the address. Each message in the reply is its role and plain parts. */
export const ask = (type, fields, signal) =>
  call(`shown/${type}`, { method: "POST", body: JSON.stringify({ tenant: place().tenant, ...fields }), signal });
