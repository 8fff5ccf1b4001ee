// What a session's model calls cost, and what offturn saved.

import { el, put } from "./dom.js";
import { counted, money, number, percent } from "./wording.js";

export function receipt() {
  const summary = el("summary");
  const lines = el("dl");
  return {
    node: el("details.receipt", {}, summary, lines),
    show(costs) {
      put(summary, el("b", {}, "Receipt"), inBrief(costs));
      put(lines, inFull(costs).map(([name, value]) => el("div", {}, el("dt", {}, name), el("dd", {}, value))));
    },
  };
}

/** Says how many of a report's calls its sums of money leave out, if any. */
export function unpriced({ unpriced_calls, own_unpriced_calls }) {
  const count = unpriced_calls + own_unpriced_calls;
  return count ? `The sums leave out ${counted(count, "call")} whose model has no known price.` : "";
}

function inBrief(costs) {
  const { calls, priced_calls, shadow_calls, cost, saving, input_share_saved: share } = costs;
  if (!calls) return "No turn has reported the chat model's usage yet.";
  const gain = (amount, write) => `${write(Math.abs(amount))} ${amount < 0 ? "more" : "less"}`;
  const savings = [share != null && `${gain(share, percent)} for input`, saving != null && `${gain(saving, money)} in all`].filter(Boolean);
  return [
    cost == null ? `${counted(calls, "call")}, with no known price.` : `${counted(priced_calls, "call")} cost ${money(cost)}.`,
    cost != null && unpriced(costs),
    savings.length && `Against sending the whole history, that is about ${savings.join(", and ")}.`,
    shadow_calls && `For ${counted(shadow_calls, "call")} in shadow mode, it counts what would have been saved.`,
  ].filter(Boolean).join(" ");
}

function inFull(costs) {
  const priced = (sum) => (sum == null ? "no known price" : money(sum));
  return [
    ["Uncached input tokens", number(costs.input_tokens)],
    ["Read from the cache", number(costs.cache_read_tokens)],
    ["Written to the cache", number(costs.cache_write_tokens)],
    ["Output tokens", number(costs.output_tokens)],
    [`Cost of ${counted(costs.priced_calls, "priced call")}`, priced(costs.cost)],
    ["offturn's own calls", number(costs.own_calls)],
    ["Their tokens", number(costs.own_input_tokens + costs.own_output_tokens)],
    ["Their cost", priced(costs.own_cost)],
  ];
}
