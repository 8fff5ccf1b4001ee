// The context that the model gets next, or got for an earlier answer, with a mark wherever it differs from the transcript.

import { changed } from "./address.js";
import { column } from "./column.js";
import { button, tag } from "./dom.js";
import { fateTag, messageOf, toneOf } from "./fates.js";
import { readingWith } from "./highlight.js";
import { card, withCalls } from "./messages.js";

const PAGE = 100;

/** `onMark` is called with a mark that was pressed, and `onSource` with the id of a stored message.
 * `isHidden` says whether the message with an id is one of the proxy's own fetches. */
export function contextColumn({ onMark, onSource, isHidden }) {
  const showMore = (count) => ((shownCount += count), draw({ isPaging: true }));
  const view = column("Context", { onEarlier: () => showMore(PAGE), onStart: () => showMore(firstShown()) });
  const toNext = button("show the next", () => (location.hash = changed({ answer: null })), "button.link");
  let items = [];
  let shownCount = PAGE;
  let query = "";

  const firstShown = () => Math.max(0, items.length - shownCount);

  function draw(options) {
    const shown = items.slice(firstShown()).map((item) => ({ ...item, query, hidden: isHidden(item.id) }));
    view.show(shown, messageCard, { hasEarlier: firstShown() > 0, ...options });
  }

  const messageCard = ({ message, id, marks, query, hidden }) =>
    card(message, {
      id,
      kind: toneOf(marks),
      labels: [id && button(id, () => onSource(id), "button.link"), hidden && tag("hidden", "fetched by the proxy"), marks.map((mark) => fateTag(mark, () => onMark(mark)))],
      echoed: marks.some((mark) => mark.kind === "echo"),
      query,
    });

  function revealAt(index) {
    if (index >= 0) shownCount = Math.max(shownCount, items.length - index);
    draw({ isPaging: true });
    view.reveal(index < 0 ? -1 : index - firstShown());
  }

  return {
    node: view.node,
    revealAt,

    busy: view.busy,
    toEnd: view.toEnd,

    /** `answer` is the id of the message that was written from it, unless it is the next context. */
    show(inspection, answer) {
      const { format, refusal, exact } = inspection;
      items = format ? itemsOf(inspection) : [];
      const which = answer ? `${exact ? "" : "roughly "}what the model got for ${answer}` : "what the model gets next";
      view.describe(!format ? "unknown" : refusal ? "too large, so the model gets nothing" : `${which} · ${format} format`, answer && [" · ", toNext]);
      draw();
    },

    mark(text) {
      query = text;
      draw();
    },

    /** Lists the places of the messages that hold these exact words. */
    holding: (words) => items.flatMap(({ message }, index) => (message.parts.some((part) => readingWith(part, words)) ? [index] : [])),

    /** Shows what the model gets of a stored message: itself, a quotation of it, or the summary. */
    reveal(id, { isSummarised }) {
      const tests = [
        (item) => item.id === id,
        (item) => item.marks.some((mark) => mark.ref && messageOf(mark.ref) === id),
        (item) => isSummarised && item.marks.some((mark) => mark.kind === "summary"),
      ];
      revealAt(tests.map((test) => items.findIndex(test)).find((index) => index >= 0) ?? -1);
    },
  };
}

function itemsOf({ system, messages, message_ids, marks, losses }) {
  const marksAt = Map.groupBy(marks, (mark) => mark.index);
  const lost = Map.groupBy(losses, (loss) => messageOf(loss.ref));
  const items = withCalls(messages).map((message, index) => {
    const [id, own] = [message_ids[index], marksAt.get(index) ?? []];
    // A mark calls every smaller result "shrunk", and its loss says more.
    const sources = new Set([id, ...own.filter((mark) => mark.kind === "shrunk").map((mark) => messageOf(mark.ref))]);
    const others = own.filter((mark) => mark.kind !== "shrunk");
    return { index, message, id, marks: [...[...sources].flatMap((each) => lost.get(each) ?? []), ...others] };
  });
  return system ? [{ message: system, marks: [] }, ...items] : items;
}
