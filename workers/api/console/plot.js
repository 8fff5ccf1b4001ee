// The plots: tokens at each served context, and money by day. A pointer or the arrow keys pick a point.

import { el, put, svg } from "./dom.js";
import { counted, money, number } from "./wording.js";

const MARGIN = { left: 46, right: 10, top: 8, bottom: 18 };
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** Plots the whole transcript's size against what the model got. */
export const tokenPlot = () =>
  plot({
    title: "Tokens per context",
    legend: { raw: "transcript", served: "served", restart: "new epoch" },
    nothing: "No context has been served yet.",
    labelWidth: 44,
    label: (point) => point.number,
    height: (point) => Math.max(2, point.raw_tokens, point.tokens),
    describe(point, before) {
      const reason = point.epoch_reason?.replace("_", " ") ?? "new epoch";
      const restart = before && before.epoch !== point.epoch ? `; the cached prefix starts over (${reason})` : "";
      return `Context ${number(point.number)}: ${number(point.tokens)} tokens served of ${number(point.raw_tokens)}${restart}`;
    },
    shapes(points, { x, y, wide }) {
      const line = (field) => points.map((each, index) => `${x(index)},${y(each[field])}`);
      const marks = points.map((each, index) => [
        index > 0 && each.epoch !== points[index - 1].epoch && svg("line", { class: "epoch", x1: x(index), x2: x(index), y1: MARGIN.top, y2: y(0) }),
        wide > 8 && svg("circle", { class: "raw", cx: x(index), cy: y(each.raw_tokens), r: 2 }),
        wide > 8 && svg("circle", { class: "served", cx: x(index), cy: y(each.tokens), r: 3 }),
      ]);
      return [
        svg("polygon", { class: "saved", points: [...line("raw_tokens"), ...line("tokens").reverse()].join(" ") }),
        svg("polyline", { class: "raw", points: line("raw_tokens").join(" ") }),
        svg("polyline", { class: "served", points: line("tokens").join(" ") }),
        marks,
      ];
    },
  });

/** Plots each day's spend, with its saving on top, or its loss as a part of it. */
export const dayPlot = (onOpen) =>
  plot({
    title: "By day",
    legend: { spent: "spent", spared: "saved", lost: "of that, added by offturn" },
    nothing: "No calls in this period.",
    labelWidth: 50,
    label: ({ day }) => day.slice(5),
    height: ({ spent, saved }) => spent + Math.max(0, saved),
    describe: ({ day, calls, spent, saved }) =>
      `${day}: ${counted(calls, "call")}, ${money(spent)} spent, ${money(Math.abs(saved))} ${saved < 0 ? "more than without offturn" : "saved"}`,
    shapes(points, { x, y, wide }) {
      const width = Math.min(48, 0.7 * wide);
      const bar = (index, kind, low, high) => high > low && svg("rect", { class: kind, x: x(index) - width / 2, width, y: y(high), height: y(low) - y(high) });
      return points.map(({ spent, saved }, index) => [
        bar(index, "spent", 0, spent),
        bar(index, "spared", spent, spent + saved),
        bar(index, "lost", Math.max(0, spent + saved), spent),
      ]);
    },
    onOpen: ({ day }) => onOpen(day),
  });

function plot({ title, legend, nothing, labelWidth, label, height: heightOf, describe, shapes, onOpen }) {
  const area = el("div.area", { tabindex: 0, onpointermove: onPointer, onpointerdown: onPointer, onkeydown: onKey, onclick: open });
  const readout = el("p.readout");
  const keys = Object.entries(legend).map(([kind, text]) => el(`span.key.${kind}`, {}, text));
  const node = el("figure.plot", {}, el("figcaption", {}, el("h2", {}, title), keys), area, readout);
  /** It is undefined while the points are unknown. */
  let points;
  let picked = 0;

  const slot = () => (area.clientWidth - MARGIN.left - MARGIN.right) / points.length;

  function open() {
    if (points?.length) onOpen?.(points[picked]);
  }

  function onPointer({ clientX }) {
    if (points?.length) pick(Math.floor((clientX - area.getBoundingClientRect().left - MARGIN.left) / slot()));
  }

  function onKey({ key }) {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (step && points?.length) pick(picked + step);
    if (key === "Enter") open();
  }

  /** Writes one point's figures under the plot. */
  function pick(wanted) {
    picked = Math.max(0, Math.min(points.length - 1, wanted));
    put(readout, describe(points[picked], points[picked - 1]));
    area.querySelectorAll(".slot").forEach((each, index) => each.classList.toggle("picked", index === picked));
  }

  function draw() {
    const { clientWidth: width, clientHeight: height } = area;
    if (width <= MARGIN.left + MARGIN.right) return;
    if (!points?.length) {
      put(readout);
      return put(area, points && el("p.empty", {}, nothing));
    }
    const step = roundStep((Math.max(...points.map(heightOf)) || 1) / 2);
    const wide = slot();
    const x = (index) => MARGIN.left + wide * (index + 0.5);
    const y = (value) => MARGIN.top + (height - MARGIN.top - MARGIN.bottom) * (1 - value / (2 * step));
    const labelEvery = Math.ceil(labelWidth / wide);
    const grid = [0, step, 2 * step].map((value) => [
      svg("line", { class: "grid", x1: MARGIN.left, x2: width, y1: y(value), y2: y(value) }),
      svg("text", { x: MARGIN.left - 8, y: y(value) + 4, "text-anchor": "end" }, short.format(value)),
    ]);
    const slots = points.map((each, index) => [
      svg("rect", { class: "slot", x: x(index) - wide / 2, width: wide, y: MARGIN.top, height: y(0) - MARGIN.top }),
      index % labelEvery === 0 && svg("text", { x: x(index), y: height - 4, "text-anchor": "middle" }, label(each)),
    ]);
    const described = { role: "img", "aria-label": `${title}. The arrow keys pick one.` };
    put(area, svg("svg", { width, height, ...described }, grid, shapes(points, { x, y, wide }), slots));
    pick(picked);
  }

  new ResizeObserver(draw).observe(area);
  return {
    node,
    show(given) {
      // It shows the newest point, unless the reader has picked another among as many.
      if (given?.length !== points?.length) picked = Infinity;
      points = given;
      draw();
    },
  };
}

function roundStep(least) {
  const unit = 10 ** Math.floor(Math.log10(least));
  return unit * ([1, 1.5, 2, 3, 4, 5, 6, 8].find((factor) => unit * factor >= least) ?? 10);
}
