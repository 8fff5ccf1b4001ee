// The sessions, latest activity first, with titles that change as their updates arrive.

import { ask, coalesced } from "./api.js";
import { ago, counted, el, reconcile, tag } from "./dom.js";

const PAGE = 50;

export const sessionLink = (session) => `#${new URLSearchParams({ session })}`;

export function sessionList() {
  const [rows, search, more, empty] = ["#sessions", "#search", "#more-sessions", "#no-sessions"].map(
    (selector) => document.querySelector(selector),
  );
  const titling = new Set();
  let sessions = new Map();
  let titles = new Map();
  let pages = 1;
  let selected = null;

  const refresh = coalesced(async () => {
    const found = new Map();
    let cursor = null;
    try {
      for (let page = 0; page < pages && (cursor || !page); page++) {
        const reply = await ask("list", { search: search.value || null, limit: PAGE, cursor });
        for (const info of reply.sessions) found.set(info.session, info);
        cursor = reply.next_cursor;
      }
    } catch (error) {
      return say(error.message);
    }
    sessions = found;
    for (const session of titling) if (!found.has(session)) titling.delete(session);
    more.hidden = !cursor;
    say(found.size ? "" : search.value ? "No title matches." : "No sessions yet.");
    draw();
  });

  function say(text) {
    empty.textContent = text;
    empty.hidden = !text;
  }

  function draw() {
    const shown = [...sessions.values()].map(({ session, title, title_source, turns, updated_at }) => ({
      session,
      title,
      source: title_source,
      facts: `${counted(turns, "turn")} · ${ago(updated_at)}`,
      titling: titling.has(session),
    }));
    reconcile(rows, shown, row);
    titles = new Map(shown.map(({ session, title }) => [session, title]));
    select(selected);
  }

  function row({ session, title, source, facts, titling }) {
    const retitled = titles.size && titles.get(session) !== title;
    return el(
      retitled ? "a.row.fresh" : "a.row",
      { href: sessionLink(session), title: session },
      el(title ? "b" : "b.faint", { dir: "auto" }, title ?? session),
      el("small", {}, source && tag(source), titling && el("span.spinner", { title: "A model is titling it" }), facts),
    );
  }

  function select(session) {
    selected = session;
    for (const link of rows.children) link.ariaCurrent = link.title === session ? "page" : null;
  }

  function notice(update) {
    const info = sessions.get(update.session);
    if (update.type === "title.pending") titling[update.pending ? "add" : "delete"](update.session);
    // The stream of all sessions may repeat an update, or hand it over late.
    if (update.type === "title" && update.seq > info?.seq) {
      Object.assign(info, { title: update.title, title_source: update.source, seq: update.seq });
    } else if (update.type === "deleted" || (update.type === "title" && !info)) {
      refresh();
    }
    if (info && update.type.startsWith("title")) draw();
  }

  search.addEventListener("input", () => {
    pages = 1;
    refresh();
  });
  more.addEventListener("click", () => {
    pages++;
    refresh();
  });
  return { refresh, select, notice };
}
