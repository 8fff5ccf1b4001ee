// Chooses the view from the address, and keeps what is shown current.

import { follow } from "./api.js";
import { el, put } from "./dom.js";
import { sessionList } from "./list.js";
import { sessionView } from "./session.js";
import { statusView } from "./status.js";

// A turn or a served context publishes no update, so the page also looks at intervals.
const POLL_MILLISECONDS = 3000;

const list = sessionList();
const status = statusView();
let view = null;

const welcome = el(
  "div.welcome",
  {},
  el("h1", {}, "Pick a session"),
  el("p", {}, "You will see its transcript beside the context that the model gets. To start one:"),
  el(
    "pre",
    {},
    `curl ${new URL("v1/events/turn", location.href)} --json \\\n`,
    `  '{"session": "demo", "messages": [{"role": "user", "content": "Plan a trip to Oslo"}]}'`,
  ),
);

function route() {
  const place = new URLSearchParams(location.hash.slice(1));
  const session = place.get("session");
  view = session ? sessionView(session) : null;
  list.select(session);
  put(document.querySelector("main"), view?.node ?? (place.has("status") ? status.node : welcome));
  view?.refresh();
}

function refresh() {
  if (document.hidden) return;
  // The status goes first, or it would count this page's own reads as backlog.
  status.refresh();
  setTimeout(() => [list, view].forEach((part) => part?.refresh()), 150);
}

addEventListener("hashchange", route);
route();
refresh();
setInterval(refresh, POLL_MILLISECONDS);
follow({
  onUpdate(update) {
    list.notice(update);
    if (update.session === view?.session) view.refresh();
    if (update.type === "failed") status.refresh();
  },
  onLive(live) {
    const light = document.querySelector("#live");
    light.textContent = live ? "Live" : "Reconnecting";
    light.dataset.state = live ? "good" : "bad";
    if (live) refresh();
  },
});
