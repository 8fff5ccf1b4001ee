// Finds a fact in one session, and says whether the model gets it.

import { place, remember } from "./address.js";
import { button, el, put, tag } from "./dom.js";
import { fateTag, messageOf } from "./fates.js";
import { snippet } from "./highlight.js";
import { coalesced } from "./pacing.js";
import { counted } from "./wording.js";

const HITS = 50;

/** `search` sends the event. `onQuery` is told the words that were searched for, and `onHit` a ref. */
export function finder({ search, context, onQuery, onHit }) {
  const label = "Find in this session";
  const oninput = () => (remember({ find: input.value, at: null }), refresh());
  const onkeydown = ({ key }) => key === "Enter" && hits[0] && onHit(hits[0].ref);
  const input = el("input", { type: "search", placeholder: label, "aria-label": label, dir: "auto", maxlength: 1000, oninput, onkeydown });
  const verdict = el("p.verdict", { role: "status" });
  const rows = el("div.scroll");
  const results = el("section.found", { "aria-label": "Found", hidden: true }, verdict, rows);
  let query = "";
  let hits = [];
  let fault = null;
  /** Tells a message's fates. It is null while the context is unknown. */
  let fates = null;

  const refresh = coalesced(async () => {
    const words = input.value.trim();
    try {
      [hits, fault] = [words ? (await search({ query: words, limit: HITS })).hits : [], null];
    } catch (error) {
      [hits, fault] = [[], error.message];
    }
    query = words;
    draw();
    onQuery(query);
  });

  function draw() {
    results.hidden = !query;
    if (!query) return;
    const count = hits.length === HITS ? `The best ${HITS} matches` : hits.length === 1 ? "1 match" : `${hits.length || "No"} matches`;
    put(verdict, fates && whetherServed(), fault ? el("span.fault", {}, fault) : el("span.faint", {}, `${count} in the transcript`));
    put(rows, hits.map(hitRow));
  }

  function whetherServed() {
    const places = context.holding(query);
    if (!places.length) return el("b", { "data-kind": "dropped" }, "The next context does not have these exact words.");
    let next = 0;
    const show = button("Show", () => context.revealAt(places[next++ % places.length]), "button.link");
    return [el("b", { "data-kind": "served" }, `The next context has these exact words, in ${counted(places.length, "message")}.`), show];
  }

  function hitRow({ ref, role, text }) {
    // One result of several has its own fate, and shares that of its message.
    const own = fates?.(messageOf(ref)).filter((fate) => [ref, messageOf(ref)].includes(fate.ref));
    const tags = own && (own.length ? own.map((fate) => fateTag(fate)) : tag("served", "served as sent"));
    const words = el("span.words", { dir: "auto" }, snippet(text, query));
    return button([el("small", {}, `${role} ${ref}`), words, tags], () => onHit(ref), "button.match");
  }

  return {
    input,
    results,
    /** Searches again, as the session has changed. */
    show(known) {
      fates = known;
      if (input.value) refresh();
    },
    followAddress() {
      const { find = "" } = place();
      if (find === input.value) return;
      input.value = find;
      refresh();
    },
  };
}
