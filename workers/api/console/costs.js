// The costs page: what was spent and saved in a period, by day, tenant, owner, model and session.
//
// Its address has `from` and `to`, which are days in UTC, and the filters `of_tenant`, `of_owner` and `of_model`.

import { changed, link, place } from "./address.js";
import { ask } from "./api.js";
import { caller } from "./caller.js";
import { busy, button, el, put, table } from "./dom.js";
import { dayPlot } from "./plot.js";
import { unpriced } from "./receipt.js";
import { money, number, percent } from "./wording.js";

const DAY = 86_400;
const ROWS = 10;
const LONGEST_PLOT_DAYS = 1000;
const NAMELESS = { tenant: "Removed tenants", owner: "No owner, or deleted", model: "Not named", session: "Deleted sessions" };

const dayOf = (seconds) => new Date(1000 * seconds).toISOString().slice(0, 10);
const startOf = (day) => Date.parse(day) / 1000;
const isDay = (text) => /^\d{4}-\d\d-\d\d$/.test(text) && startOf(text) >= 0;
const spent = ({ cost, own_cost }) => (cost == null && own_cost == null ? null : cost + own_cost);
const priced = (sum) => (sum == null ? "–" : money(sum));

function presets() {
  const now = Date.now() / 1000;
  const [today, first] = [dayOf(now), `${dayOf(now).slice(0, 8)}01`];
  const lastMonth = dayOf(startOf(first) - DAY);
  return {
    "Today": { from: today, to: today },
    "7 days": { from: dayOf(now - 6 * DAY), to: today },
    "30 days": { from: dayOf(now - 29 * DAY), to: today },
    "This month": { from: first, to: today },
    "Last month": { from: `${lastMonth.slice(0, 8)}01`, to: lastMonth },
  };
}

export function costsView() {
  document.title = "Costs · offturn";
  const dayInput = (name, label) =>
    el("input", { type: "date", "aria-label": label, onchange: ({ target }) => isDay(target.value) && (location.hash = changed({ [name]: target.value })) });
  const [fromInput, toInput] = [dayInput("from", "From"), dayInput("to", "To")];
  const [choices, filters, figures, tables] = [el("div.choices"), el("div.choices"), el("div.figures"), el("div.tables")];
  const [fault, caveat, plot] = [el("p.fault.box", { role: "alert" }), el("p.caveat"), dayPlot(showDay)];
  const period = el("div.period", {}, choices, fromInput, "to", toInput, el("small", {}, "UTC"), button("Refresh", load));
  const report = el("div", { hidden: true }, figures, caveat, plot.node, tables);
  const node = el("section.costs", {}, el("header", {}, el("h1", {}, "Costs"), filters), period, fault, report);
  let limit = ROWS;
  let loading = new AbortController();

  function showDay(day) {
    location.hash = changed({ from: day, to: day });
  }

  async function load() {
    loading.abort();
    const { signal } = (loading = new AbortController());
    const { of_tenant: tenant = null, of_owner: owner, of_model: model, ...given } = place();
    const [from, to] = ["from", "to"].map((end) => (isDay(given[end]) ? given[end] : presets()["30 days"][end]));
    drawControls({ from, to }, { tenant, owner, model });
    // Summing by session reads every call, so it waits until something narrows the question.
    const groupings = [
      !caller.tenant && !tenant && !owner && "tenant",
      !owner && "owner",
      !model && "model",
      (tenant || owner || model || from === to) && "session",
    ].filter(Boolean);
    const read = (by, limit) => ask("costs", { tenant, owner, model, since: startOf(from), until: startOf(to) + DAY, by, limit }, signal);
    try {
      if (from > to) throw new Error("The period ends before it begins.");
      const [days, ...grouped] = await busy(node, Promise.all([read("day"), ...groupings.map((by) => read(by, limit))]));
      put(fault);
      report.hidden = false;
      drawTotals(days);
      plot.show(everyDay(from, to, days.groups));
      put(tables, groupings.map((by, index) => breakdown(by, grouped[index])));
    } catch (error) {
      if (signal.aborted) return;
      put(fault, error.message);
      report.hidden = true;
    }
  }

  function drawControls({ from, to }, chosen) {
    [fromInput.value, toInput.value] = [from, to];
    const preset = ([label, days]) =>
      el("a", { href: changed(days), "data-key": label, "aria-current": days.from === from && days.to === to && "true" }, label);
    put(choices, Object.entries(presets()).map(preset));
    const filter = ([by, name]) =>
      name && el("a", { href: changed({ [`of_${by}`]: null, ...(by === "owner" && { owner: null }) }), title: "Remove this filter" }, `${by} `, el("bdi", {}, name), " ×");
    put(filters, Object.entries(chosen).map(filter));
  }

  function drawTotals(totals) {
    const { saving, input_share_saved: share } = totals;
    const figure = (value, label, isLoss) => el("div.figure", { "data-state": isLoss && "bad" }, el("b", {}, value), label);
    put(
      figures,
      figure(priced(spent(totals)), totals.own_cost ? `spent, ${money(totals.own_cost)} on titles and summaries` : "spent"),
      figure(priced(saving && Math.abs(saving)), saving < 0 ? "more than without offturn, estimated" : "saved, estimated", saving < 0),
      figure(share == null ? "–" : percent(Math.abs(share)), share < 0 ? "more for input" : "less for input", share < 0),
      figure(number(totals.calls + totals.own_calls), "model calls"),
    );
    put(caveat, unpriced(totals));
  }

  function breakdown(by, { groups, more }) {
    // A deployment without tenants has nothing to learn from a table of them.
    if (by === "tenant" && groups.every(({ key }) => key === "default")) return null;
    const title = `By ${by}`;
    const rows = groups.map((group) => [name(by, group), number(group.calls + group.own_calls), [priced(spent(group)), footnote(group)], priced(group.saving)]);
    return el(
      "section",
      { "aria-label": title, "data-key": by },
      el("h2", {}, title),
      rows.length ? table([by[0].toUpperCase() + by.slice(1), "Calls", "Spent", "Saved"], rows) : el("p.faint", {}, "No calls."),
      more && button("Show more", () => ((limit = Math.min(5 * limit, 100_000)), load()), "button.more"),
    );
  }

  return { node, followAddress: load, leave: () => loading.abort() };
}

const footnote = (group) => spent(group) != null && unpriced(group) && el("abbr", { title: unpriced(group) }, "+");

/** Links a session to its page. Any other name narrows the report, which then lists its sessions. */
function name(by, { key, tenant, title }) {
  if (key == null) return el("span.faint", {}, NAMELESS[by]);
  const own = caller.tenant ? null : tenant;
  const href = {
    tenant: () => changed({ of_tenant: key, tenant: key, owner: null }),
    owner: () => changed({ of_owner: key, owner: key, of_tenant: own ?? place().of_tenant, tenant: own }),
    model: () => changed({ of_model: key }),
    session: () => link({ session: key, tenant: own }),
  }[by]();
  const beside = [title && key, !place().of_tenant && own].filter(Boolean);
  return [el("a", { href }, el("bdi", {}, title ?? key)), beside.map((each) => el("small", {}, el("bdi", {}, each)))];
}

/** Returns a point for each day, also for those with no calls, unless the period is very long. */
function everyDay(from, to, groups) {
  const known = new Map(groups.map((group) => [group.key, group]));
  const length = (startOf(to) - startOf(from)) / DAY + 1;
  const days = length > LONGEST_PLOT_DAYS ? [...known.keys()] : Array.from({ length }, (_, index) => dayOf(startOf(from) + index * DAY));
  return days.map((day) => {
    const group = known.get(day) ?? { calls: 0, own_calls: 0 };
    return { day, calls: group.calls + group.own_calls, spent: spent(group) ?? 0, saved: group.saving ?? 0 };
  });
}
