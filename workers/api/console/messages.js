// Shows messages as text. Nothing that one names, such as an image, is loaded.

import { button, el, put, tag } from "./dom.js";
import { firstMatch, highlighted } from "./highlight.js";
import { number, shortened } from "./wording.js";

const PREVIEW = { characters: 400, lines: 6 };
const ECHO = "\n\n[Recall: ";

/** Returns the messages with each result given the call that it answers, if that is among them. */
export function withCalls(messages) {
  const calls = new Map();
  function paired(part) {
    if (part.kind === "call") calls.set(part.id, `${part.name}(${shortened(part.text, 80)})`);
    return part.kind === "result" ? { ...part, call: calls.get(part.id) } : part;
  }
  return messages.map((message) => ({ ...message, parts: message.parts.map(paired) }));
}

/** Returns a stored message in which each of several results has the ref that its marks use. */
export function withRefs(message) {
  const results = message.parts.filter((part) => part.kind === "result");
  const named = (part) => (results.includes(part) ? { ...part, ref: `${message.id}.${results.indexOf(part) + 1}` } : part);
  return results.length > 1 ? { ...message, parts: message.parts.map(named) } : message;
}

/** Makes a message's card. `labels` go beside its role, `notes` under that, and `kind` colours it. */
export function card({ role, author, parts }, { id, kind, labels, notes = [], ...options } = {}) {
  return el(
    "article.message",
    { "data-role": role, "data-kind": kind, "data-id": id, "data-key": id },
    el("header", {}, el("b", {}, role), author && el("bdi", {}, author), labels),
    notes.map((note) => el("p.note", {}, note)),
    content(parts, options),
  );
}

/** Shows parts. Options: the `query` to mark, a `preview` size, and whether one is `echoed`. */
export function content(parts, options = {}) {
  const isEmpty = parts.every((part) => part.kind === "text" && !part.text.trim());
  return isEmpty ? el("p.faint", {}, "This message is empty.") : parts.map((each) => shownPart(each, options));
}

function shownPart({ kind, name, text, call, id, failed, ref }, options) {
  const labelled = (label, body) => el("div.part", { "data-part": kind, "data-failed": failed }, el("small", {}, label), body);
  const callId = el("span.call-id", {}, id);
  switch (kind) {
    case "text":
      return folded("p", text, options);
    case "call":
      return labelled(["calls ", el("code", {}, name), callId], folded("pre", text, options));
    case "result": {
      const label = [failed && tag("error"), ref && `${ref} · `, call ? ["result of ", el("code", {}, call)] : "result", callId];
      const echoAt = options.echoed ? text.lastIndexOf(ECHO) : -1;
      if (echoAt < 0) return labelled(label, folded("pre", text, options));
      return labelled(label, [folded("pre", text.slice(0, echoAt), options), el("p.echo", {}, text.slice(echoAt).trim())]);
    }
    case "reasoning":
      return labelled(text ? "thinking" : "thinking, which only the provider can read", folded("p", text, options));
    case "media":
      return labelled(`${name}, which the console does not open`, folded("p", text, options));
    default:
      return labelled(name.replaceAll("_", " ") || kind, folded("p", text, options));
  }
}

/** Shows the start of a long text, or the part that a search has found, with a button for the rest. */
function folded(name, text, { query, preview = PREVIEW }) {
  if (!text) return null;
  const match = firstMatch(text, query);
  const beginning = (from) => text.slice(from, from + preview.characters).split("\n", preview.lines).join("\n");
  const isInView = match < 0 || match + query.length <= beginning(0).length;
  const start = isInView ? 0 : Math.max(match - 80, text.lastIndexOf("\n", match) + 1);
  const shown = beginning(start);
  const node = el(name, {}, start > 0 && "…", highlighted(shown, query));
  if (shown.length < text.trimEnd().length) {
    const unfold = () => put(node, highlighted(text, query));
    node.append("… ", button(`all ${number(text.length)} characters`, unfold, "button.link"));
  }
  return node;
}
