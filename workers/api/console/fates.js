// Reads from an inspection what became of each stored message.

import { el } from "./dom.js";
import { number } from "./wording.js";

const LABELS = {
  set_aside: "set aside",
  arguments: "arguments cut",
  media: "media left out",
  reasoning: "thinking left out",
  unconverted: "not converted",
};
const REASONS = {
  summarised: "The model gets a summary in its place.",
  trimmed: "It was trimmed, and the model gets nothing in its place.",
  recalled: "A passage of it is quoted beside a later ask.",
};

/** Returns the id of the message that a ref such as `m12.1` is in. */
export const messageOf = (ref) => ref.split(".")[0];

export const positionOf = (ref) => Number(messageOf(ref).slice(1));

/** Returns a function that lists a message's fates. One that the model gets as sent has none. */
export function fatesOf({ marks = [], losses = [], compactions = [], compacted_upto, kept_ids = [] }) {
  const upto = compacted_upto ? positionOf(compacted_upto) : 0;
  const hasSummary = marks.some((mark) => mark.kind === "summary");
  const lost = Map.groupBy(losses, (loss) => messageOf(loss.ref));
  const recalled = new Set(marks.filter((mark) => mark.kind === "recall").map((mark) => messageOf(mark.ref)));
  // Only the latest compactions are listed, so whether a message is gone never depends on them.
  const takenBy = new Map(activeChain(compactions).flatMap((each) => each.source_ids.map((id) => [id, each])));
  return (id) => {
    const fate = (kind, more) => ({ kind, ref: id, reason: REASONS[kind], ...more });
    const compaction = takenBy.get(id);
    const isCompacted = positionOf(id) <= upto && !kept_ids.includes(id);
    const kind = hasSummary && compaction?.source !== "trim" ? "summarised" : "trimmed";
    return [
      ...(isCompacted ? [fate(kind, { compaction: compaction?.id, isCompacted })] : []),
      ...(recalled.has(id) ? [fate("recalled")] : []),
      ...(lost.get(id) ?? []),
    ];
  };
}

/** Returns the listed compactions that shape the context now, oldest first. */
export function activeChain(compactions) {
  const byId = new Map(compactions.map((each) => [each.id, each]));
  const chain = new Set(compactions.filter((each) => each.active));
  for (const each of chain) if (byId.has(each.previous)) chain.add(byId.get(each.previous));
  return compactions.filter((each) => chain.has(each));
}

/** Returns the kind that colours a message's card. One that loses only a result is not greyed out. */
export function toneOf([first]) {
  return first?.kind === "dropped" && first.ref.includes(".") ? "partly_dropped" : first?.kind;
}

/** Makes the tag for a fate, which is a button if it is given something to do. */
export function fateTag({ kind, ref, reason, tokens_before: before, tokens_after: after }, onclick) {
  const words = [ref?.includes(".") && ref, LABELS[kind] ?? kind, before != null && `${number(before)} → ${number(after)}`];
  const attributes = { "data-kind": kind, title: reason, onclick, type: onclick && "button" };
  return el(onclick ? "button.tag" : "span.tag", attributes, words.filter(Boolean).join(" "));
}
