// A scrolling column of cards, which keeps the reader's place as cards come and go.

import { busy, button, el, put, reconcile } from "./dom.js";

/** Each handler returns a promise if it has to fetch something. */
export function column(title, { onEarlier, onLater, onStart, onEnd }) {
  const note = el("span.faint");
  const cards = el("div");
  const paging = (label, handler, name) => button(label, () => busy(header, handler()), name);
  const earlier = paging("Earlier messages", onEarlier, "button.more");
  const later = paging("Later messages", onLater, "button.more");
  const jump = (label, handler, scroll) => paging(label, async () => (await handler?.(), scroll()), "button.link");
  const ends = [jump("Start", onStart, () => (scroller.scrollTop = 0)), jump("End", onEnd, () => toEnd())];
  const header = el("header", {}, el("h2", {}, title), note, ends);
  const scroller = el("div.scroll", { tabindex: 0 }, earlier, cards, later);
  const toEnd = () => (scroller.scrollTop = scroller.scrollHeight);
  const top = (node) => node.getBoundingClientRect().top - scroller.getBoundingClientRect().top;
  /** The height that the column had when it was last laid out. */
  let height = 0;
  const isAtEnd = (inView) => later.hidden && scroller.scrollTop + inView > scroller.scrollHeight - 8;
  earlier.hidden = later.hidden = true;

  // The finder's results take height from the column, which must not lose its end.
  new ResizeObserver(() => {
    if (isAtEnd(height)) toEnd();
    height = scroller.clientHeight;
  }).observe(scroller);

  return {
    node: el("section.column", { "aria-label": title }, header, scroller),
    busy: (promise) => busy(header, promise),
    toEnd,
    describe: (...text) => put(note, text),

    /** Shows the items. A column that was at its end stays there, unless a page is being turned. */
    show(items, build, { hasEarlier, hasLater, isPaging }) {
      const wasAtEnd = isAtEnd(Math.max(height, scroller.clientHeight));
      const anchor = [...cards.children].find((each) => top(each) + each.offsetHeight > 0);
      const anchorTop = anchor && top(anchor);
      reconcile(cards, items, build);
      [earlier.hidden, later.hidden] = [!hasEarlier, !hasLater];
      if (wasAtEnd && !isPaging) toEnd();
      else if (anchor?.isConnected) scroller.scrollTop += top(anchor) - anchorTop;
    },

    /** Scrolls to a card, given by its place among the items, and outlines it. */
    reveal(index) {
      const target = cards.children[index];
      for (const each of cards.children) each.classList.toggle("revealed", each === target);
      if (target) scroller.scrollTop += top(target) - 8;
      height = scroller.clientHeight;
    },
  };
}
