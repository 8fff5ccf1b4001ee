// The dialogs behind a mark: an original, or the compactions that made a summary.

import { ask } from "./api.js";
import { dialog } from "./dialogs.js";
import { button, el, put, spinner } from "./dom.js";
import { activeChain } from "./fates.js";
import { content } from "./messages.js";
import { ago, counted, number } from "./wording.js";

const preview = { characters: 50_000 };

export function showOriginal(session, { ref, reason }, query) {
  const body = el("div.message.original", {}, spinner());
  dialog({ title: `The original of ${ref}`, wide: true }, reason && el("p", {}, reason), body);
  ask("original", { session, ref }).then(
    (reply) => {
      put(body, content(reply.content, { preview, query }));
      body.querySelector("mark")?.scrollIntoView({ block: "center" });
    },
    (error) => put(body, el("p.fault", {}, error.message)),
  );
}

/** Lists the compactions in force, or only the one with the id `only`. `onSource` shows a message. */
export function showCompactions({ compactions, compacted_upto }, { only, reason, onSource }) {
  const chain = activeChain(compactions);
  const listed = only ? chain.filter((each) => each.id === only) : chain.toReversed();
  const source = (id) => button(id, () => (node.close(), onSource(id)), "button.link");
  function row({ source: by, model, source_ids: ids, tokens_before, tokens_after, reason, created_at }) {
    const taken = ids.length > 0 && [" (", source(ids[0]), ids.length > 1 && [" to ", source(ids.at(-1))], ")"];
    const how = `, by ${by}${model ? ` (${model})` : ""}: ${number(tokens_before)} → ${number(tokens_after)} tokens`;
    return el("p", {}, el("b", {}, counted(ids.length, "message"), taken, how), el("br"), `${reason} That was ${ago(created_at)}.`);
  }
  const hasUnlisted = !only && chain[0]?.previous;
  const node = dialog(
    { title: only ? "Why it was compacted" : "What was compacted", wide: true },
    el("p", {}, reason ?? ["Compactions cover the messages up to ", source(compacted_upto), "."]),
    listed.map(row),
    !listed.length && el("p", {}, "This compaction is due now, and is recorded with the next context."),
    hasUnlisted && el("p.faint", {}, "Only the latest 100 compactions are listed. An export has the earlier ones."),
  );
}
