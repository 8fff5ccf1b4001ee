// Finds a fact in one session, and says whether the model gets it.

import { place, remember } from "./address.js";
import { busy, button, el, put, tag } from "./dom.js";
import { fateTag, messageOf, positionOf } from "./fates.js";
import { readingWith, snippet } from "./highlight.js";
import { withRefs } from "./messages.js";
import { coalesced } from "./pacing.js";
import { counted } from "./wording.js";

const HITS = 50;

/** `read` sends an event. `onQuery` is told the words that were searched for, and `onHit` a ref. */
export function finder({ read, context, onQuery, onHit }) {
  const label = "Find in this session";
  const oninput = () => (remember({ find: input.value, at: null }), busy(input, refresh()));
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
  /** All the session's messages, read at the first search since it changed. */
  let whole = null;

  const refresh = coalesced(async () => {
    const words = input.value.trim();
    try {
      [hits, fault] = [words ? await find(words) : [], null];
    } catch (error) {
      [hits, fault, whole] = [[], error.message, null];
    }
    query = words;
    draw();
    onQuery(query);
  });

  /** Lists the exact matches, which may be in thinking or the system prompt, and then the index's. */
  async function find(words) {
    whole ??= readWhole(read);
    const [messages, indexed] = await Promise.all([whole, read("search", { query: words, limit: HITS })]);
    const exact = messages.flatMap(({ id, role, parts }) =>
      parts.flatMap((part) => {
        const text = readingWith(part, words);
        const named = { reasoning: "thinking", result: "tool" }[part.kind] ?? role;
        return text ? [{ ref: part.ref ?? id, role: named, text }] : [];
      }),
    );
    const refs = new Set(exact.map(({ ref }) => ref));
    return [...exact, ...indexed.hits.filter(({ ref }) => !refs.has(ref))].slice(0, HITS);
  }

  function draw() {
    results.hidden = !query;
    if (!query) return;
    const count = hits.length === HITS ? `The first ${HITS} matches` : hits.length === 1 ? "1 match" : `${hits.length || "No"} matches`;
    put(verdict, fates && whetherServed(), fault ? el("span.fault", {}, fault) : el("span.faint", {}, `${count} in the transcript`));
    put(rows, hits.map(hitRow));
  }

  function whetherServed() {
    const places = context.holding(query);
    const subject = place().answer ? `The context of ${place().answer}` : "The next context";
    if (!places.length) return el("b", { "data-kind": "dropped" }, `${subject} does not have these exact words.`);
    let next = 0;
    const show = button("Show", () => context.revealAt(places[next++ % places.length]), "button.link");
    show.dataset.key = "show";
    return [el("b", { "data-kind": "served" }, `${subject} has these exact words, in ${counted(places.length, "message")}.`), show];
  }

  function hitRow({ ref, role, text }) {
    // One result of several has its own fate, and shares that of its message.
    const own = ref && fates?.(messageOf(ref)).filter((fate) => [ref, messageOf(ref)].includes(fate.ref));
    const isLater = own && place().answer && positionOf(ref) >= positionOf(place().answer);
    const tags = isLater ? tag("came later") : own && (own.length ? own.map((fate) => fateTag(fate)) : tag("served", "served as sent"));
    const words = el("span.words", { dir: "auto" }, snippet(text, query));
    const name = `${role} ${ref ?? "prompt"}`;
    return el("button.match", { type: "button", "data-key": name, onclick: () => onHit(ref) }, el("small", {}, name), words, tags);
  }

  return {
    input,
    results,
    /** Searches again, as the session has changed. */
    show(known) {
      [fates, whole] = [known, null];
      if (input.value) refresh();
    },
    followAddress() {
      const { find = "" } = place();
      if (find === input.value) return;
      input.value = find;
      busy(input, refresh());
    },
  };
}

/** Returns the system prompt, which has no id, and every message. */
async function readWhole(read) {
  const messages = [];
  let page = {};
  do {
    page = await read("get", { cursor: page.next_cursor });
    messages.push(...page.messages.map((message, index) => withRefs({ ...message, id: page.message_ids[index] })));
  } while (page.next_cursor);
  return page.system ? [page.system, ...messages] : messages;
}
