// The messages as they were sent. It opens at its end, and keeps the pages that it has fetched.

import { changed } from "./address.js";
import { column } from "./column.js";
import { el, tag } from "./dom.js";
import { fateTag, positionOf, toneOf } from "./fates.js";
import { card, withCalls, withRefs } from "./messages.js";
import { inOrder } from "./pacing.js";
import { counted } from "./wording.js";

const PAGE = 100;

/** `get` fetches a page. `onFate` is called with a fate whose tag was pressed. */
export function transcriptColumn({ get, onFate, onError }) {
  const queue = inOrder();
  const view = column("Transcript", {
    onEarlier: () => queue(fetchEarlier).catch(onError),
    onLater: () => queue(fetchLater).catch(onError),
    onStart: () => queue(openStart).catch(onError),
    onEnd: () => hasLater && queue(() => open().then(draw)).catch(onError),
  });
  let held = [];
  let hasEarlier = false;
  let hasLater = false;
  let system = null;
  let revision = null;
  let marking = { fates: () => [], query: "" };

  const entries = (page) => page.messages.map((message, index) => ({ ...message, id: page.message_ids[index] }));
  const prompt = () => (system && !hasEarlier ? [system] : []);

  /** Replaces what is held with the page that ends before a cursor, or with the last page. */
  async function open(cursor) {
    const page = await get({ backwards: true, cursor, limit: PAGE });
    [held, hasEarlier, hasLater] = [entries(page), Boolean(page.next_cursor), Boolean(cursor)];
  }

  async function openStart() {
    if (!hasEarlier) return;
    const page = await get({ limit: PAGE });
    [held, hasEarlier, hasLater] = [entries(page), false, Boolean(page.next_cursor)];
    draw({ isPaging: true });
  }

  async function fetchEarlier() {
    const page = await get({ backwards: true, cursor: held[0].id, limit: PAGE });
    [held, hasEarlier] = [[...entries(page), ...held], Boolean(page.next_cursor)];
    draw({ isPaging: true });
  }

  async function fetchLater() {
    const page = await get({ cursor: held.at(-1)?.id, limit: PAGE });
    [held, hasLater] = [[...held, ...entries(page)], Boolean(page.next_cursor)];
    draw({ isPaging: true });
  }

  /** Reads the held messages again, since any of them may have been edited, erased or undone. */
  async function catchUp() {
    const wanted = held.length && held.length + (hasLater ? 0 : PAGE);
    const fresh = [];
    let cursor = wanted && `m${positionOf(held[0].id) - 1}`;
    while (cursor && fresh.length < wanted) {
      const page = await get({ cursor, limit: wanted - fresh.length });
      fresh.push(...entries(page));
      cursor = page.next_cursor;
    }
    if (fresh.length) {
      [held, hasLater] = [fresh, Boolean(cursor)];
      draw();
    } else {
      await open();
      draw();
      view.toEnd();
    }
  }

  function draw(options) {
    const { fates, query } = marking;
    const items = withCalls([...prompt(), ...held.map(withRefs)]).map((message) => ({ message, query, fates: message.id ? fates(message.id) : [] }));
    view.show(items, messageCard, { hasEarlier, hasLater, ...options });
  }

  const messageCard = ({ message, fates, query }) =>
    card(message, {
      id: message.id,
      kind: toneOf(fates),
      labels: [
        el("span.faint", {}, message.id),
        message.hidden && tag("hidden", "fetched by the proxy"),
        fates.map((fate) => fateTag(fate, () => onFate(fate))),
        message.role === "assistant" && el("a.answer", { href: "#", onclick: (event) => openContext(event, message.id) }, "its context"),
      ],
      // A summary stands for many messages in a row, whose tags say enough.
      notes: [...new Set(fates.filter((fate) => !fate.isCompacted).map((fate) => fate.reason))],
      query,
    });

  /** Follows a card's link. The address has changed since the card was built, so it is read now. */
  function openContext({ target }, answer) {
    target.href = changed({ answer, at: null });
  }

  return {
    node: view.node,
    isHidden: (id) => held.some((each) => each.hidden && each.id === id),

    /** Brings it up to date with the session that `info` describes. */
    follow: (info) =>
      queue(async () => {
        system = info.system;
        view.describe(`as sent · ${counted(info.turns, "turn")}`);
        if (info.revision !== revision) await catchUp();
        revision = info.revision;
      }),

    mark(changes) {
      marking = { ...marking, ...changes };
      draw();
    },

    /** Shows a message, fetching the pages around it if they are not held. With no id it shows the system prompt. */
    reveal: (id) =>
      view.busy(queue(async () => {
        if (!id) return openStart().then(() => view.reveal(0));
        if (!held.some((each) => each.id === id)) {
          await open(`m${positionOf(id) + 1}`);
          await fetchLater();
        }
        const index = held.findIndex((each) => each.id === id);
        view.reveal(index < 0 ? -1 : index + prompt().length);
      })),
  };
}
