// Tokens at each served context: the whole transcript against what the model got.

import { el, number, put, svg } from "./dom.js";

const MARGIN = { left: 42, right: 10, top: 8, bottom: 20 };
const short = new Intl.NumberFormat("en", { notation: "compact" });

export function tokenPlot() {
  const area = el("div.area");
  const readout = el("span.readout");
  const legend = [el("span.key.raw", {}, "raw"), el("span.key.served", {}, "served"), el("span.key.restart", {}, "new epoch")];
  const node = el("figure.plot", {}, el("figcaption", {}, el("h2", {}, "Tokens per turn"), legend, readout), area);
  let points = [];

  function draw() {
    const { clientWidth: width, clientHeight: height } = area;
    readout.textContent = "";
    if (!points.length) return put(area, el("p.empty", {}, "No context has been served yet."));
    const step = roundStep(Math.max(1, ...points.map((each) => Math.max(each.raw_tokens, each.tokens))) / 3);
    const top = 3 * step;
    const slot = (width - MARGIN.left - MARGIN.right) / points.length;
    const x = (index) => MARGIN.left + slot * (index + 0.5);
    const y = (tokens) => MARGIN.top + (height - MARGIN.top - MARGIN.bottom) * (1 - tokens / top);
    const line = (field) => points.map((each, index) => `${x(index)},${y(each[field])}`);
    const every = Math.ceil(44 / slot);

    const grid = [0, step, 2 * step, top].map((tokens) => [
      svg("line", { class: "grid", x1: MARGIN.left, x2: width, y1: y(tokens), y2: y(tokens) }),
      svg("text", { x: MARGIN.left - 8, y: y(tokens) + 4, "text-anchor": "end" }, short.format(tokens)),
    ]);
    const calls = points.map((each, index) => {
      const restarts = index > 0 && each.epoch !== points[index - 1].epoch;
      const sizes = `${number(each.raw_tokens)} raw, ${number(each.tokens)} served`;
      const said = `Context ${index + 1}: ${sizes}${restarts ? "; the cached prefix starts over" : ""}`;
      const column = { y: MARGIN.top, height: y(0) - MARGIN.top };
      return svg(
        "g",
        { class: "call", onpointerenter: () => (readout.textContent = said) },
        svg("rect", { x: x(index) - slot / 2, width: slot, ...column }),
        restarts && svg("line", { class: "epoch", x1: x(index), x2: x(index), y1: MARGIN.top, y2: y(0) }),
        slot > 8 && svg("circle", { class: "raw", cx: x(index), cy: y(each.raw_tokens), r: 2 }),
        slot > 8 && svg("circle", { class: "served", cx: x(index), cy: y(each.tokens), r: 3 }),
        index % every === 0 && svg("text", { x: x(index), y: height - 4, "text-anchor": "middle" }, index + 1),
      );
    });
    const last = points.at(-1);
    const label = `The last of ${points.length} contexts: ${last.raw_tokens} tokens raw, ${last.tokens} served`;
    put(
      area,
      svg(
        "svg",
        { width, height, role: "img", "aria-label": label, onpointerleave: () => (readout.textContent = "") },
        grid,
        svg("polygon", { class: "saved", points: [...line("raw_tokens"), ...line("tokens").reverse()].join(" ") }),
        svg("polyline", { class: "raw", points: line("raw_tokens").join(" ") }),
        svg("polyline", { class: "served", points: line("tokens").join(" ") }),
        calls,
      ),
    );
  }

  const drawIfShown = () => area.clientWidth > MARGIN.left + MARGIN.right && draw();
  new ResizeObserver(drawIfShown).observe(area);
  return {
    node,
    show(served) {
      points = served;
      drawIfShown();
    },
  };
}

function roundStep(least) {
  const unit = 10 ** Math.floor(Math.log10(least));
  return Math.ceil(unit * [1, 1.5, 2, 3, 4, 5, 6, 8, 10].find((factor) => unit * factor >= least));
}
