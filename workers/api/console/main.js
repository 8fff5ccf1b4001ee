// Chooses the view from the address, and keeps what is shown current.

import { link, place } from "./address.js";
import { identify, listTenants, showTenant } from "./caller.js";
import { costsView } from "./costs.js";
import { closeDialogs } from "./dialogs.js";
import { el, put } from "./dom.js";
import { healthBar } from "./health.js";
import { listenToKeys } from "./keys.js";
import { sessionList } from "./list.js";
import { coalesced } from "./pacing.js";
import { sessionView } from "./session.js";
import { statusView } from "./status.js";
import { signOut, takeTokenFromAddress } from "./token.js";
import { follow } from "./updates.js";
import { welcomeView } from "./welcome.js";

// A turn or a served context publishes no update, so the page also looks at intervals.
const POLL_MILLISECONDS = 2500;

const main = document.querySelector("main");
const [statusLink, costsLink] = ["#health", "#costs"].map((id) => document.querySelector(id));

takeTokenFromAddress();
// A link that signs in may be opened in a tab that has the console already.
addEventListener("hashchange", () => takeTokenFromAddress() && location.reload());
document.querySelector("#sign-out").addEventListener("click", signOut);
await identify((error) => put(main, el("p.fault.box", { role: "alert" }, error.message)));

const health = healthBar();
const list = sessionList({ onFilter: linkPages });
let view = {};
let page = null;

const refresh = coalesced(async () => {
  if (document.hidden) return;
  const report = await health.look();
  view.showHealth?.(report);
  // Reads would only wait in their lanes, and hold the browser's few connections.
  if (report.isDown) return;
  list.refresh();
  view.refresh?.();
});

function linkPages() {
  statusLink.href = link({ status: "" });
  costsLink.href = link({ costs: "" });
}

function route() {
  const { session, tenant, status, costs } = place();
  const wanted = JSON.stringify(session ? [session, tenant] : costs != null ? "costs" : status != null ? "status" : "");
  closeDialogs();
  if (wanted !== page) {
    page = wanted;
    view.leave?.();
    view = session ? sessionView(session) : costs != null ? costsView() : status != null ? statusView(refresh) : welcomeView();
    put(main, view.node);
    view.refresh?.();
    if (view.showHealth) refresh();
  }
  view.followAddress?.();
  list.followAddress();
  showTenant();
  linkPages();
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
    if (live) listTenants();
    refresh();
  },
});
