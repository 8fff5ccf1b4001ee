// Finds the words of a search in a text, and marks them.

import { el } from "./dom.js";

const MOST_MARKS = 500;
const SNIPPET = { before: 40, length: 160 };

const escaped = (text) => text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");

/** Returns a pattern for the query as one phrase, in any letter case and with any spaces. */
export const phrase = (query) => new RegExp(`(${query.trim().split(/\s+/).map(escaped).join("\\s+")})`, "iu");

/** Returns a pattern for the whole phrase if the text has it, and otherwise for any of its words. */
function pattern(text, query) {
  if (!query?.trim()) return null;
  const words = query.match(/[\p{L}\p{N}]{3,}/gu);
  return phrase(query).test(text) || !words ? phrase(query) : new RegExp(`(${words.join("|")})`, "iu");
}

/** Returns where the query first matches, or -1. */
export const firstMatch = (text, query) => pattern(text, query)?.exec(text)?.index ?? -1;

export function highlighted(text, query) {
  const found = pattern(text, query);
  if (!found) return text;
  // Splitting at a pattern with one group puts the matches at the odd places.
  const pieces = text.split(found, 2 * MOST_MARKS);
  const rest = text.slice(pieces.join("").length);
  return [pieces.map((piece, index) => (index % 2 ? el("mark", {}, piece) : piece)), rest];
}

/** Returns a short stretch of the text around the first match, with the matches marked. */
export function snippet(text, query) {
  const start = Math.max(0, firstMatch(text, query) - SNIPPET.before);
  const end = start + SNIPPET.length;
  return [start > 0 && "…", highlighted(text.slice(start, end), query), end < text.length && "…"];
}
