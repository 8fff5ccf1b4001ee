// The page that is shown while no session is open.

import { copyButton, el } from "./dom.js";
import { KEYS } from "./keys.js";
import { token } from "./token.js";

const TURN = '{"session": "demo", "messages": [{"role": "user", "content": "Plan a trip to Oslo"}]}';

const command = (header) => [`curl ${new URL("v1/events/turn", location.href)}`, `-H ${header}`, `--json '${TURN}'`].join(" \\\n  ");

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

export function welcomeView() {
  document.title = "offturn";
  // The token is kept off the screen, and only the copy has it.
  const shown = command('"Authorization: Bearer $TOKEN"');
  const copied = command(quoted(`Authorization: Bearer ${token()}`));
  const node = el(
    "div.welcome",
    {},
    el("h1", {}, "What did the model see?"),
    el("p", {}, "Pick a session to see its transcript beside the context that the model gets. To start one:"),
    el("pre", {}, shown),
    copyButton(copied, "Copy, with the token filled in"),
    el("dl.keys", {}, KEYS.map(([key, does]) => [el("dt", {}, el("kbd", {}, key)), el("dd", {}, does)])),
  );
  return { node };
}
