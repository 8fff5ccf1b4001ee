// Messages of either provider's shape, as text. Nothing that one names, such as an image, is loaded.

import { el, number, put } from "./dom.js";

const PREVIEW_CHARACTERS = 300;
const PREVIEW_LINES = 5;
const ECHO = "\n\n[Recall: ";

/** A message's card. `labels` go beside its role, and `kind` colours it. */
export function card(message, { labels = [], kind, echoed } = {}) {
  const calls = (message.tool_calls ?? []).map(({ function: called }) =>
    call(called?.name ?? "a tool", called?.arguments),
  );
  const isResult = ["tool", "function"].includes(message.role);
  return el(
    "article.message",
    { "data-role": message.role, "data-kind": kind },
    el("header", {}, el("b", {}, message.role), labels),
    content(message.content, { isResult, echoed }),
    calls,
  );
}

export function content(value, options = {}) {
  if (typeof value === "string") return text(value, options);
  return (value ?? []).map((part) => {
    if (typeof part.text === "string") return text(part.text, options);
    if (part.type === "tool_use") return call(part.name, part.input);
    if (part.type === "tool_result") return content(part.content, { ...options, isResult: true });
    return el("p.faint", {}, `[${part.type}]`);
  });
}

function call(name, input = "") {
  const given = typeof input === "string" ? input : JSON.stringify(input);
  return text(`${name}(${given})`, { isResult: true });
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
