// The sessions, latest activity first, and under them the messages that a search has found.

import { changed, link, place, remember } from "./address.js";
import { ask } from "./api.js";
import { caller } from "./caller.js";
import { busy, el, put, reconcile, spinner, tag } from "./dom.js";
import { snippet } from "./highlight.js";
import { coalesced } from "./pacing.js";
import { ago, counted } from "./wording.js";

const PAGE = 50;
const HITS = 30;
const NO_HITS = { hits: [] };
/** A search is repeated for this long to find new messages, and for as long as the index is behind. */
const REPEAT_MILLISECONDS = 30_000;

export function sessionList({ onFilter }) {
  const [search, owner, owners, rows, note, more, hits] = [
    "#search", "#owner", "#owners", "#sessions", "#list-note", "#more-sessions", "#hits",
  ].map((id) => document.querySelector(id));
  /** For each session, the latest update that said whether a model is at work on its title. */
  const pending = new Map();
  const nav = document.querySelector("nav");
  let sessions = new Map();
  /** The owners whose names hold what is typed in the owner's box. */
  let names = [];
  let found = NO_HITS;
  let pages = 1;
  let searched = null;
  let repeatUntil = 0;
  let tenant = place().tenant;

  const filter = () => ({ query: search.value.trim(), owner: owner.value.trim() || null, tenant });

  const refresh = coalesced(async () => {
    const asked = filter();
    const key = JSON.stringify(asked);
    try {
      const page = await fetchSessions(asked, pages);
      if (key !== searched) repeatUntil = Date.now() + REPEAT_MILLISECONDS;
      if (Date.now() < repeatUntil || found.indexing) found = await fetchHits(asked, page.owners);
      [sessions, names, searched, more.hidden] = [page.sessions, page.owners, key, !page.cursor];
      const nothing = asked.owner && !names.length ? "No owner matches." : asked.query ? "No id, title or owner matches." : "No sessions yet.";
      put(note, !sessions.size && nothing);
    } catch (error) {
      [sessions, names, found, searched, more.hidden] = [new Map(), [], NO_HITS, null, true];
      put(note, el("span.fault", { role: "alert" }, error.message));
    }
    for (const session of pending.keys()) if (!sessions.has(session)) pending.delete(session);
    draw();
  });

  function draw() {
    const { query, owner } = searched ? JSON.parse(searched) : {};
    const shown = [...sessions.values()].map(({ session, title, title_source, owner, turns, updated_at }) => ({
      session,
      title,
      owner,
      href: link({ session }),
      source: title_source,
      facts: `${counted(turns, "turn")} · ${ago(updated_at)}`,
      isTitling: pending.get(session)?.pending,
    }));
    reconcile(rows, shown, sessionRow);
    const offered = names.filter((name) => name !== owner).map((name) => ({ name, href: changed({ owner: name }) }));
    reconcile(owners, offered, ({ name, href }) => el("a", { href, "data-key": name }, el("bdi", {}, name)));
    const heading = found.needsOwner ? "Pick one owner to search messages" : found.hits.length ? "In messages" : `No message matches${found.indexing ? " yet" : ""}`;
    const linked = found.hits.map((hit) => {
      const other = caller.tenant || place().tenant ? null : hit.tenant;
      return { ...hit, query, other, href: link({ session: hit.session, find: query, at: hit.ref, ...(other && { tenant: other }) }) };
    });
    reconcile(hits, query ? [{ heading }, ...(found.indexing ? [{ isIndexing: true }] : []), ...linked] : [], hitRow);
    for (const row of [...rows.children, ...hits.children]) {
      const { session, at } = row.dataset;
      row.ariaCurrent = session && session === place().session && (!at || at === place().at) ? "page" : null;
    }
  }

  function notice(update) {
    const { type, session, seq } = update;
    const info = sessions.get(session);
    // The stream of all sessions may repeat an update, or hand it over late.
    if (type === "title.pending" && seq > (pending.get(session)?.seq ?? 0)) pending.set(session, update);
    if (type === "title" && seq > info?.seq) Object.assign(info, { title: update.title, title_source: update.source, seq });
    if (type === "deleted") found = { ...found, hits: found.hits.filter((hit) => hit.session !== session) };
    if (type === "erased") repeatUntil = Date.now() + REPEAT_MILLISECONDS;
    if (type === "deleted" || (type === "title" && !info)) refresh();
    else if (info && type.startsWith("title")) draw();
  }

  function filterChanged() {
    pages = 1;
    remember({ search: search.value, owner: owner.value });
    onFilter();
    busy(nav, refresh());
  }

  function followAddress() {
    const { search: query = "", owner: name = "" } = place();
    if (query !== search.value || name !== owner.value || place().tenant !== tenant || !searched) {
      [search.value, owner.value, tenant] = [query, name, place().tenant];
      filterChanged();
    }
    draw();
  }

  search.addEventListener("input", filterChanged);
  owner.addEventListener("input", filterChanged);
  more.addEventListener("click", () => (pages++, busy(nav, refresh())));
  // The end of a title's wait may have been missed while the stream was down.
  const forgetPending = () => (pending.clear(), draw());
  return { refresh, notice, followAddress, forgetPending };
}

async function fetchSessions({ query, owner, tenant }, pages) {
  const sessions = new Map();
  let reply = {};
  for (let page = 0; page < pages && (reply.next_cursor || !page); page++) {
    reply = await ask("list", { tenant, search: query || null, search_ids: true, owner_search: owner, limit: PAGE, cursor: reply.next_cursor });
    for (const info of reply.sessions) sessions.set(info.session, info);
  }
  return { sessions, owners: reply.owners, cursor: reply.next_cursor };
}

/** Searches all the messages that the caller may see, or those of the one owner that the typed name picks out. */
async function fetchHits({ query, owner: typed, tenant }, owners) {
  if (!query || (typed && !owners.length)) return NO_HITS;
  const owner = typed && (owners.includes(typed) ? typed : owners.length === 1 ? owners[0] : null);
  if (typed && !owner) return { ...NO_HITS, needsOwner: true };
  return ask("search", { tenant, query, owner, all_owners: true, all_tenants: !owner, limit: HITS });
}

const sessionRow = ({ session, title, owner, href, source, facts, isTitling }) =>
  el(
    "a.row",
    { href, "data-session": session, "data-key": session },
    el(title ? "b" : "b.faint", { dir: "auto" }, title ?? "Untitled"),
    el("small", {}, source && tag(source), isTitling && spinner("A model is titling it"), el("span.facts", {}, facts)),
    el("small.names", {}, el("bdi", { title: session }, session), owner && el("bdi.owner", { title: `Owner: ${owner}` }, owner)),
  );

function hitRow({ heading, isIndexing, session, other, title, ref, role, text, query, href }) {
  if (heading) return el("h2", {}, heading);
  if (isIndexing) return el("p.indexing", { role: "status" }, spinner(), " Some messages are still being indexed, so more may be found.");
  return el(
    "a.row.hit",
    { href, "data-session": session, "data-at": ref, "data-key": `${session} ${ref}` },
    el(title ? "b" : "b.faint", { dir: "auto" }, title ?? "Untitled"),
    el("span", { dir: "auto" }, snippet(text, query)),
    el("small.names", {}, el("bdi", {}, session, other && ` of ${other}`), el("span", {}, `${role} ${ref}`)),
  );
}
