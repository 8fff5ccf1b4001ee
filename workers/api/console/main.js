// Chooses the view from the address, and keeps what is shown current.

import { link, place } from "./address.js";
import { closeDialogs } from "./dialogs.js";
import { put } from "./dom.js";
import { healthBar } from "./health.js";
import { listenToKeys } from "./keys.js";
import { sessionList } from "./list.js";
import { coalesced } from "./pacing.js";
import { sessionView } from "./session.js";
import { statusView } from "./status.js";
import { follow } from "./updates.js";
import { welcomeView } from "./welcome.js";

// A turn or a served context publishes no update, so the page also looks at intervals.
const POLL_MILLISECONDS = 2500;

const main = document.querySelector("main");
const statusLink = document.querySelector("#health");
const health = healthBar();
const list = sessionList({ onFilter: () => (statusLink.href = link({ status: "" })) });
let view = {};

const refresh = coalesced(async () => {
  if (document.hidden) return;
  const report = await health.look();
  view.showHealth?.(report);
  // Reads would only wait in their lanes, and hold the browser's few connections.
  if (report.isDown) return;
  list.refresh();
  view.refresh?.();
});

function route() {
  const { session, status } = place();
  closeDialogs();
  if (!session || session !== view.session) {
    view.leave?.();
    view = session ? sessionView(session) : status == null ? welcomeView() : statusView(refresh);
    put(main, view.node);
    view.refresh?.();
    if (view.showHealth) refresh();
  }
  view.followAddress?.();
  list.followAddress();
}

addEventListener("hashchange", route);
listenToKeys();
route();
refresh();
setInterval(refresh, POLL_MILLISECONDS);
follow({
  onUpdate(update) {
    list.notice(update);
    if (update.session === view.session) view.refresh();
    if (update.type === "failed") refresh();
  },
  onLive(live) {
    health.setStreaming(live);
    list.forgetPending();
    refresh();
  },
});
