// Calls the API. The token stays in this tab's storage and travels only in a header.

import { dialog, el } from "./dom.js";

const authorization = (token = sessionStorage.getItem("token")) =>
  token ? { Authorization: `Bearer ${token}` } : {};

let signingIn = null;

function signIn() {
  const input = el("input", { type: "password", required: true, pattern: "\\s*[!-~]+\\s*", "aria-label": "Token" });
  async function onSubmit() {
    const token = input.value.trim();
    const { status } = await fetch("metrics", { headers: authorization(token) });
    if (status === 401) throw new Error("That is not the token.");
    sessionStorage.setItem("token", token);
  }
  const hint = el("p", {}, "Enter the value of OFFTURN_API_TOKEN. Only this tab keeps it.");
  const node = dialog({ title: "This API needs its token", action: "Open", onSubmit }, hint, input);
  return new Promise((resolve) => node.addEventListener("close", resolve));
}

async function request(path, options = {}) {
  for (;;) {
    const headers = authorization();
    const response = await fetch(path, { ...options, headers }).catch(() => {
      throw new Error("The API cannot be reached.");
    });
    if (response.ok) return response;
    if (response.status !== 401) {
      // A proxy in between may answer with a page of its own.
      const body = await response.json().catch(() => ({}));
      const { code, message = `The API answered ${response.status}.` } = body.error ?? {};
      throw Object.assign(new Error(message), { code });
    }
    if (headers.Authorization === authorization().Authorization) {
      await (signingIn ??= signIn().finally(() => (signingIn = null)));
    }
  }
}

export const read = async (path) => (await request(path)).json();

export const post = async (path, body) =>
  (await request(path, { method: "POST", body: JSON.stringify(body) })).json();

export const ask = (type, fields) => post(`v1/events/${type}`, fields);

/** As `ask`, but each message in the reply is its role and a list of plain parts. */
export const show = (type, fields) => post(`shown/${type}`, fields);

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** Wraps `work` so that calls never overlap, and a burst of them costs one more run. */
export function coalesced(work) {
  let running = false;
  let wanted = false;
  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    try {
      while (wanted) {
        wanted = false;
        await work();
        await pause(250);
      }
    } finally {
      running = false;
    }
  };
}

/** Follows every session's updates. EventSource cannot send a token, so this reads the stream. */
export async function follow({ onUpdate, onLive }) {
  for (;;) {
    // A browser has six connections to a host, so hidden tabs give theirs up.
    while (document.hidden) await pause(500);
    const hiding = new AbortController();
    const { signal } = hiding;
    document.addEventListener("visibilitychange", () => hiding.abort(), { signal });
    try {
      const response = await request("v1/updates", { signal });
      onLive(true);
      for await (const event of events(response.body)) {
        if (!event.event && event.data) onUpdate(JSON.parse(event.data));
      }
    } catch {
      // Whatever was missed is fetched afresh once the stream is live again.
    }
    hiding.abort();
    onLive(false);
    await pause(1000);
  }
}

async function* events(body) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk; !(chunk = await reader.read()).done; ) {
    const blocks = (rest + chunk.value).split("\n\n");
    rest = blocks.pop();
    for (const block of blocks) {
      yield Object.fromEntries(block.split("\n").map((line) => line.split(/: (.*)/s, 2)));
    }
  }
}
