// Follows every session's updates. EventSource cannot send a token, so this reads the stream itself.

import { place } from "./address.js";
import { request } from "./api.js";
import { pause } from "./pacing.js";

export async function follow({ onUpdate, onLive }) {
  for (;;) {
    // A browser has six connections to a host, so hidden tabs give theirs up.
    while (document.hidden) await pause(250);
    const hiding = new AbortController();
    const { signal } = hiding;
    document.addEventListener("visibilitychange", () => hiding.abort(), { signal });
    // Each tenant has a stream of its own.
    const { tenant } = place();
    addEventListener("hashchange", () => place().tenant !== tenant && hiding.abort(), { signal });
    try {
      const response = await request(`v1/updates?${new URLSearchParams(tenant && { tenant })}`, { signal });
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
