// Messages as text. Nothing that one names, such as an image, is loaded.

import { el, number, put } from "./dom.js";

const PREVIEW_CHARACTERS = 300;
const PREVIEW_LINES = 5;
const ECHO = "\n\n[Recall: ";

/** A message's card. `labels` go beside its role, and `kind` colours it. */
export function card({ role, parts }, { labels = [], kind, echoed } = {}) {
  return el(
    "article.message",
    { "data-role": role, "data-kind": kind },
    el("header", {}, el("b", {}, role), labels),
    content(parts, { echoed }),
  );
}

export function content(parts, options = {}) {
  return parts.map((part) => {
    if (part.kind === "text") return text(part.text, options);
    if (part.kind === "result") return text(part.text, { ...options, isResult: true });
    if (part.kind === "call") return text(`${part.name}(${part.text})`, { isResult: true });
    return el("p.faint", {}, `[${part.name || part.kind}]`);
  });
}

function text(whole, { isResult, echoed, length = PREVIEW_CHARACTERS }) {
  const echoAt = echoed ? whole.lastIndexOf(ECHO) : -1;
  const body = echoAt < 0 ? whole : whole.slice(0, echoAt);
  const lines = length > PREVIEW_CHARACTERS ? undefined : PREVIEW_LINES;
  const preview = body.slice(0, length).split("\n", lines).join("\n");
  const node = el(isResult ? "pre" : "p", { dir: "auto" }, body);
  if (preview.length < body.trimEnd().length) {
    const label = `all ${number(body.length)} characters`;
    put(node, preview, "… ", el("button.link", { type: "button", onclick: () => put(node, body) }, label));
  }
  return [node, echoAt >= 0 && el("p.echo", { dir: "auto" }, whole.slice(echoAt).trim())];
}
