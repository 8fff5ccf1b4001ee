// One session: its transcript beside the context that the model gets.

import { rename, showOriginal, showSummarised, undo } from "./actions.js";
import { coalesced, show } from "./api.js";
import { counted, el, figure, number, put, reconcile, tag } from "./dom.js";
import { card } from "./messages.js";
import { tokenPlot } from "./plot.js";

const PAGE = 500;

export function sessionView(session) {
  let info, chain, stored, seen;
  let pages = 1;

  const refresh = coalesced(async () => {
    try {
      // A look at one message tells whether the rest, which may be megabytes, has changed.
      const { revision, seq, pending, usage } = await show("get", { session, limit: 1 });
      const state = JSON.stringify([revision, seq, pending, usage, pages]);
      if (state !== seen) await load();
      seen = state;
      put(fault);
    } catch (error) {
      put(fault, error.message);
      if (error.code === "not_found") put(node, fault);
      seen = null;
    }
  });

  const heading = el("div.heading");
  const fault = el("p.fault", { role: "alert" });
  const figures = el("div.figures");
  const plot = tokenPlot();
  const more = el("button.more", { onclick: () => (pages++, refresh()) }, "Later messages");
  const transcript = column("Transcript", more);
  const context = column("Context");
  const button = (label, act, options) =>
    el("button", { onclick: () => act(info, { ...options, onDone: refresh }) }, label);
  const buttons = [button("Rename", rename), button("Suggest", rename, { suggest: true }), button("Undo", undo)];
  const parts = [
    el("header", {}, heading, buttons),
    fault,
    el("div.overview", {}, figures, plot.node),
    el("div.columns", {}, transcript.node, context.node),
  ];
  const node = el("section.session", {}, fault);

  async function load() {
    // A context can fail by itself, as when it cannot fit, and the transcript is then most wanted.
    const inspecting = show("inspect", { session }).catch((error) => ({ error }));
    const found = new Map();
    let page;
    for (let count = 0; count < pages && (!count || page.next_cursor); count++) {
      page = await show("get", { session, limit: PAGE, cursor: page?.next_cursor });
      page.message_ids.forEach((id, index) => found.set(id, page.messages[index]));
    }
    const inspected = await inspecting;
    [info, stored, chain] = [page, found, activeChain(inspected.compactions ?? [])];
    if (!heading.isConnected) put(node, parts);
    drawOverview(inspected);
    drawTranscript(inspected.marks ?? []);
    drawContext(inspected);
    if (inspected.error) throw inspected.error;
  }

  function drawOverview({ tokens, served = [] }) {
    const owner = info.owner && ` · owner ${info.owner}`;
    put(
      heading,
      el("h1", { dir: "auto" }, info.title ?? "Untitled"),
      el("small", {}, info.title_source && tag(info.title_source), el("bdi", {}, session), owner),
    );
    put(
      figures,
      figure(tokens, "token in context", "tokens in context"),
      figure(info.usage.tokens_saved, "token saved", "tokens saved"),
      figure(chain.length, "compaction"),
      figure(info.usage.model_calls, "model call"),
    );
    plot.show(served);
  }

  function drawTranscript(marks) {
    const fates = new Map(marks.filter((mark) => mark.ref).map((mark) => [mark.ref.split(".")[0], "shrunk"]));
    for (const { source, source_ids } of chain) {
      for (const id of source_ids) fates.set(id, source === "trim" ? "trimmed" : "summarised");
    }
    const items = [...stored].map(([id, message]) => ({ id, message, fate: fates.get(id) }));
    more.hidden = !info.next_cursor;
    transcript.show(`as sent · ${counted(info.turns, "turn")}`, info.system, items, ({ id, message, fate }) =>
      card(message, { kind: fate, labels: [id && el("span.faint", {}, id), fate && tag(fate)] }),
    );
  }

  function drawContext({ messages = [], marks = [], system, format }) {
    const marked = Map.groupBy(marks, (mark) => mark.index);
    const items = messages.map((message, index) => ({ index, message, marks: marked.get(index) }));
    const note = format ? `what the model gets next · ${format} format` : "cannot be built";
    context.show(note, system, items, ({ message, marks = [] }) =>
      card(message, {
        kind: marks[0]?.kind,
        labels: marks.map(markButton),
        echoed: marks.some((mark) => mark.kind === "echo"),
      }),
    );
  }

  function markButton({ kind, ref, tokens_before: before, tokens_after: after }) {
    const onclick = () => (kind === "summary" ? showSummarised(session, chain, stored) : showOriginal(session, ref));
    const sizes = before != null && ` ${number(before)} → ${number(after)}`;
    return el("button.tag", { "data-kind": kind, title: "Show the original", onclick }, kind, sizes);
  }

  return { session, node, refresh };
}

function column(title, footer) {
  const note = el("span.faint");
  const cards = el("div");
  const scroller = el("div.scroll", { tabindex: 0 }, cards, footer);
  return {
    node: el("section.column", { "aria-label": title }, el("header", {}, el("h2", {}, title), note), scroller),
    show(text, system, items, build) {
      const { scrollTop, clientHeight, scrollHeight } = scroller;
      const following = scrollTop > 0 && scrollTop + clientHeight > scrollHeight - 8;
      note.textContent = text;
      reconcile(cards, [...(system ? [{ message: system }] : []), ...items], build);
      if (following && (footer?.hidden ?? true)) scroller.scrollTop = scroller.scrollHeight;
    },
  };
}

/** The compactions that shape the context now, oldest first. */
function activeChain(compactions) {
  const byId = new Map(compactions.map((each) => [each.id, each]));
  const chain = new Set(compactions.filter((each) => each.active));
  for (const each of chain) if (byId.has(each.previous)) chain.add(byId.get(each.previous));
  return compactions.filter((each) => chain.has(each));
}
