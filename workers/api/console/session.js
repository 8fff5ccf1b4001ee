// One session: its transcript beside the context that the model gets.

import { rename, undo } from "./actions.js";
import { link, place, remember } from "./address.js";
import { ask } from "./api.js";
import { contextColumn } from "./context.js";
import { button, el, figure, put, reconcile, spinner, tag } from "./dom.js";
import { fatesOf, messageOf } from "./fates.js";
import { finder } from "./finder.js";
import { showCompactions, showOriginal } from "./originals.js";
import { coalesced } from "./pacing.js";
import { tokenPlot } from "./plot.js";
import { receipt } from "./receipt.js";
import { transcriptColumn } from "./transcript.js";

export function sessionView(session) {
  const leaving = new AbortController();
  const { tenant } = place();
  const read = (type, fields) => ask(type, { tenant, session, ...fields }, leaving.signal);
  let info = null;
  let inspection = {};
  let fates = fatesOf({});
  /** What the session was like when it was last inspected. */
  let inspected = null;
  /** The message that the address names, until it has been shown. */
  let wanted = null;
  let query = "";
  /** The earlier answer whose context is shown. Without one, it is the next context. */
  let { answer } = place();

  const refresh = coalesced(async () => {
    try {
      await load();
      put(fault);
      if (wanted) await reveal(wanted);
    } catch (error) {
      if (leaving.signal.aborted) return;
      onError(error);
      if (error.code === "not_found" || !heading.isConnected) put(node, fault);
    }
  });

  const fault = el("p.fault.box", { role: "alert" });
  const refusal = el("p.fault.box", { role: "alert" });
  const onError = (error) => put(fault, error.message);
  const [heading, figures, plot, costs] = [el("div.heading"), el("div.figures"), tokenPlot(), receipt()];
  const onSource = (ref) => reveal(ref).catch(onError);
  const transcript = transcriptColumn({ get: (fields) => read("get", fields), onFate: explain, onError });
  const context = contextColumn({ onMark: explain, onSource, isHidden: transcript.isHidden });
  const find = finder({ read, context, onQuery, onHit: onSource });
  const action = (label, open, options) => button(label, () => open(info, { ...options, onDone: refresh }));
  const actions = [action("Rename", rename), action("Suggest", rename, { suggest: true }), action("Undo", undo)];
  const parts = [
    el("header", {}, heading, el("div.actions", {}, actions)),
    refusal,
    el("div.overview", {}, figures, plot.node, costs.node),
    find.input,
    find.results,
    el("div.columns", {}, transcript.node, context.node),
    fault,
  ];
  const node = el("section.session", {}, el("p.empty", { role: "status" }, spinner(), " Loading the session"));
  document.title = `${session} · offturn`;

  async function load() {
    // A look at one message tells whether the context, which may be megabytes, can have changed.
    info = await read("get", { limit: 1 });
    if (!heading.isConnected) put(node, parts);
    drawHeading();
    await transcript.follow(info);
    costs.show(await read("costs"));
    const { revision, seq, pending, settings, contexts_served, updated_at } = info;
    const state = JSON.stringify([revision, seq, pending, settings, contexts_served, updated_at, answer]);
    const asked = answer;
    if (state === inspected) return;
    try {
      drawInspection(await read("inspect", { allow_unfit: true, message_id: asked }), asked);
      inspected = state;
    } catch (error) {
      drawInspection({}, asked);
      throw new Error(`The context is unknown, so no loss is marked. ${error.message}`);
    }
  }

  function drawHeading() {
    const { title, title_source: source, owner, parent } = info;
    document.title = `${title ?? session} · offturn`;
    const related = (label, name, href) => name && el("span", {}, `${label} `, el("a", { href }, el("bdi", {}, name)));
    reconcile(heading, [[title, source, owner, parent]], () =>
      el(
        "div",
        {},
        el("h1", {}, el("bdi", {}, title ?? "Untitled")),
        el(
          "small",
          {},
          source && tag(source),
          el("bdi", {}, session),
          related("owner", owner, link({ session, owner, search: null })),
          related("parent", parent, link({ session: parent })),
        ),
      ),
    );
  }

  function drawInspection(found, asked) {
    [inspection, fates] = [found, fatesOf(found)];
    // Compactions are numbered from 1, and only the latest are listed.
    const compactions = found.compactions && Number(found.compactions.at(-1)?.id.slice(1) ?? 0);
    put(refusal, found.refusal && `This session cannot fit. ${found.refusal.message}`);
    put(
      figures,
      figure(found.tokens, "token in context", "tokens in context"),
      figure(info.usage.tokens_saved, "token saved", "tokens saved"),
      figure(compactions, "compaction"),
      figure(info.contexts_served, "context served", "contexts served"),
    );
    plot.show(found.served);
    transcript.mark({ fates });
    context.show(found, asked);
    find.show(found.format && !found.refusal ? fates : null);
  }

  function explain(mark) {
    if (mark.isCompacted || mark.kind === "summary") {
      showCompactions(inspection, { only: mark.compaction, reason: mark.reason, onSource });
    } else {
      showOriginal(session, mark, query);
    }
  }

  function onQuery(words) {
    if (words === query) return;
    query = words;
    transcript.mark({ query });
    context.mark(query);
    followAddress();
  }

  /** Scrolls both columns to a message, and makes the address a link to it. */
  async function reveal(ref) {
    if (!ref) return context.revealAt(0), transcript.reveal(null);
    const id = messageOf(ref);
    wanted = null;
    remember({ at: ref });
    context.reveal(id, { isSummarised: fates(id)[0]?.kind === "summarised" });
    await transcript.reveal(id);
  }

  function followAddress() {
    find.followAddress();
    const { at, answer: named } = place();
    if (named !== answer) {
      answer = named;
      context.busy(refresh()).then(context.toEnd);
    }
    wanted = /^m\d+(\.\d+)?$/.test(at) && !leaving.signal.aborted ? at : null;
    if (wanted && inspected) onSource(wanted);
  }

  return { session, node, refresh, followAddress, leave: () => leaving.abort() };
}
