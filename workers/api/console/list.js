// The sessions, latest activity first, and under them the messages that a search has found.

import { link, place, remember } from "./address.js";
import { ask } from "./api.js";
import { el, put, reconcile, spinner, tag } from "./dom.js";
import { snippet } from "./highlight.js";
import { coalesced } from "./pacing.js";
import { ago, counted } from "./wording.js";

const PAGE = 50;
const HITS = 30;
/** The index may lack the newest messages, so a search is repeated for this long, and then rests. */
const REPEAT_MILLISECONDS = 30_000;
const SCOPE = "Messages are searched in the 1,000 latest sessions and their owners' others. Name an owner to search all of theirs.";

export function sessionList({ onFilter }) {
  const [search, owner, owners, rows, note, more, hits] = [
    "#search", "#owner", "#owners", "#sessions", "#list-note", "#more-sessions", "#hits",
  ].map((id) => document.querySelector(id));
  /** For each session, the latest update that said whether a model is at work on its title. */
  const pending = new Map();
  let sessions = new Map();
  let found = [];
  let pages = 1;
  let searched = null;
  let repeatUntil = 0;

  const filter = () => ({ query: search.value.trim(), owner: owner.value.trim() || null });

  const refresh = coalesced(async () => {
    const asked = filter();
    const key = JSON.stringify(asked);
    try {
      const page = await fetchSessions(asked, pages);
      if (key !== searched) repeatUntil = Date.now() + REPEAT_MILLISECONDS;
      if (Date.now() < repeatUntil) found = await fetchHits(asked);
      [sessions, searched, more.hidden] = [page.sessions, key, !page.cursor];
      const nothing = asked.query ? "No id or title matches." : asked.owner ? "This owner has no sessions." : "No sessions yet.";
      put(note, !sessions.size && nothing);
    } catch (error) {
      [sessions, found, searched, more.hidden] = [new Map(), [], null, true];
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
    const names = new Set(shown.map((each) => each.owner).filter(Boolean));
    reconcile(owners, [...names].sort(), (value) => el("option", { value }));
    const heading = { heading: found.length ? "In messages" : "No message matches" };
    const linked = found.map((hit) => ({ ...hit, query, href: link({ session: hit.session, find: query, at: hit.ref }) }));
    reconcile(hits, query ? [heading, ...linked, ...(owner ? [] : [{ scope: SCOPE }])] : [], hitRow);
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
    if (type === "deleted") found = found.filter((hit) => hit.session !== session);
    if (type === "deleted" || (type === "title" && !info)) refresh();
    else if (info && type.startsWith("title")) draw();
  }

  function filterChanged() {
    pages = 1;
    remember({ search: search.value, owner: owner.value });
    onFilter();
    refresh();
  }

  function followAddress() {
    const { search: query = "", owner: name = "" } = place();
    if (query !== search.value || name !== owner.value) {
      [search.value, owner.value] = [query, name];
      filterChanged();
    }
    draw();
  }

  search.addEventListener("input", filterChanged);
  owner.addEventListener("input", filterChanged);
  more.addEventListener("click", () => (pages++, refresh()));
  // The end of a title's wait may have been missed while the stream was down.
  const forgetPending = () => (pending.clear(), draw());
  return { refresh, notice, followAddress, forgetPending };
}

async function fetchSessions({ query, owner }, pages) {
  const sessions = new Map();
  let cursor = null;
  for (let page = 0; page < pages && (cursor || !page); page++) {
    const reply = await ask("list", { search: query || null, search_ids: true, owner, limit: PAGE, cursor });
    for (const info of reply.sessions) sessions.set(info.session, info);
    cursor = reply.next_cursor;
  }
  return { sessions, cursor };
}

const fetchHits = async ({ query, owner }) =>
  query ? (await ask("search", { query, owner, all_owners: true, limit: HITS })).hits : [];

const sessionRow = ({ session, title, owner, href, source, facts, isTitling }) =>
  el(
    "a.row",
    { href, "data-session": session },
    el(title ? "b" : "b.faint", { dir: "auto" }, title ?? "Untitled"),
    el("small", {}, source && tag(source), isTitling && spinner("A model is titling it"), el("span.facts", {}, facts)),
    el("small.names", {}, el("bdi", { title: session }, session), owner && el("bdi.owner", { title: `Owner: ${owner}` }, owner)),
  );

function hitRow({ heading, scope, session, ref, role, text, query, href }) {
  if (heading) return el("h2", {}, heading);
  if (scope) return el("p.scope", {}, scope);
  return el(
    "a.row.hit",
    { href, "data-session": session, "data-at": ref },
    el("span", { dir: "auto" }, snippet(text, query)),
    el("small.names", {}, el("bdi", {}, session), el("span", {}, `${role} ${ref}`)),
  );
}
