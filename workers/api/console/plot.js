// Tokens at each served context: the whole transcript against what the model got.

import { el, put, svg } from "./dom.js";
import { number } from "./wording.js";

const MARGIN = { left: 42, right: 10, top: 8, bottom: 18 };
const short = new Intl.NumberFormat("en", { notation: "compact" });

export function tokenPlot() {
  const area = el("div.area", { tabindex: 0, onpointermove: onPointer, onpointerdown: onPointer, onkeydown: onKey });
  const readout = el("p.readout");
  const legend = [el("span.key.raw", {}, "transcript"), el("span.key.served", {}, "served"), el("span.key.restart", {}, "new epoch")];
  const node = el("figure.plot", {}, el("figcaption", {}, el("h2", {}, "Tokens per context"), legend), area, readout);
  /** The contexts that were served. It is undefined while they are unknown. */
  let points;

  const slot = () => (area.clientWidth - MARGIN.left - MARGIN.right) / points.length;
  const startsEpoch = (index) => index > 0 && points[index].epoch !== points[index - 1].epoch;
  const columns = () => [...area.querySelectorAll(".call")];

  function onPointer({ clientX }) {
    if (points?.length) pick(Math.floor((clientX - area.getBoundingClientRect().left - MARGIN.left) / slot()));
  }

  function onKey({ key }) {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (step && points?.length) pick(columns().findIndex((each) => each.matches(".picked")) + step);
  }

  /** Writes one context's figures under the plot. */
  function pick(wanted) {
    const index = Math.max(0, Math.min(points.length - 1, wanted));
    const { tokens, raw_tokens, epoch_reason } = points[index];
    const restart = startsEpoch(index) && `; the cached prefix starts over (${epoch_reason?.replace("_", " ") ?? "new epoch"})`;
    put(readout, `Context ${index + 1}: ${number(tokens)} tokens served of ${number(raw_tokens)}`, restart);
    columns().forEach((each, place) => each.classList.toggle("picked", place === index));
  }

  function draw() {
    const { clientWidth: width, clientHeight: height } = area;
    if (width <= MARGIN.left + MARGIN.right) return;
    if (!points?.length) {
      put(readout);
      return put(area, points && el("p.empty", {}, "No context has been served yet."));
    }
    const step = roundStep(Math.max(1, ...points.map((each) => Math.max(each.raw_tokens, each.tokens))) / 2);
    const wide = slot();
    const x = (index) => MARGIN.left + wide * (index + 0.5);
    const y = (tokens) => MARGIN.top + (height - MARGIN.top - MARGIN.bottom) * (1 - tokens / (2 * step));
    const line = (field) => points.map((each, index) => `${x(index)},${y(each[field])}`);
    const labelEvery = Math.ceil(44 / wide);

    const grid = [0, step, 2 * step].map((tokens) => [
      svg("line", { class: "grid", x1: MARGIN.left, x2: width, y1: y(tokens), y2: y(tokens) }),
      svg("text", { x: MARGIN.left - 8, y: y(tokens) + 4, "text-anchor": "end" }, short.format(tokens)),
    ]);
    const calls = points.map((each, index) =>
      svg(
        "g",
        { class: "call" },
        svg("rect", { x: x(index) - wide / 2, width: wide, y: MARGIN.top, height: y(0) - MARGIN.top }),
        startsEpoch(index) && svg("line", { class: "epoch", x1: x(index), x2: x(index), y1: MARGIN.top, y2: y(0) }),
        wide > 8 && svg("circle", { class: "raw", cx: x(index), cy: y(each.raw_tokens), r: 2 }),
        wide > 8 && svg("circle", { class: "served", cx: x(index), cy: y(each.tokens), r: 3 }),
        index % labelEvery === 0 && svg("text", { x: x(index), y: height - 4, "text-anchor": "middle" }, index + 1),
      ),
    );
    put(
      area,
      svg(
        "svg",
        { width, height, role: "img", "aria-label": "Tokens per context. The arrow keys pick one." },
        grid,
        svg("polygon", { class: "saved", points: [...line("raw_tokens"), ...line("tokens").reverse()].join(" ") }),
        svg("polyline", { class: "raw", points: line("raw_tokens").join(" ") }),
        svg("polyline", { class: "served", points: line("tokens").join(" ") }),
        calls,
      ),
    );
    pick(points.length - 1);
  }

  new ResizeObserver(draw).observe(area);
  return {
    node,
    show(served) {
      points = served;
      draw();
    },
  };
}

function roundStep(least) {
  const unit = 10 ** Math.floor(Math.log10(least));
  return Math.ceil(unit * [1, 1.5, 2, 3, 4, 5, 6, 8, 10].find((factor) => unit * factor >= least));
}
