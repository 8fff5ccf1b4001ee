// Finds the words of a search in a text, and marks them.

import { el } from "./dom.js";

const MOST_MARKS = 500;
const SNIPPET = { before: 40, length: 160 };

const escaped = (text) => text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");

// A word in these scripts may begin anywhere, as they put no spaces between words.
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}ー]/u;
const LETTER = `(?:(?!${UNSPACED.source})[\\p{L}\\p{M}\\p{N}_])`;
const [BEGINS_WORD, ENDS_WORD] = [new RegExp(`^${LETTER}`, "u"), new RegExp(`${LETTER}$`, "u")];

let compiled = {};

/** Returns a pattern for the query as one phrase of whole words, in any letter case and with any spaces. */
function phrase(query) {
  if (compiled.query === query) return compiled.pattern;
  const text = query.trim();
  // The digits on either side of a decimal point are one word.
  const before = BEGINS_WORD.test(text) ? `(?<!${LETTER}|\\d\\.(?=\\d))` : "";
  const after = ENDS_WORD.test(text) ? `(?!${LETTER}|(?<=\\d)\\.\\d)` : "";
  compiled = { query, pattern: new RegExp(`${before}(${text.split(/\s+/).map(escaped).join("\\s+")})${after}`, "iu") };
  return compiled.pattern;
}

const unescaped = (text) => text.replace(/\\(u[\da-fA-F]{4}|["\\/bfnrt])/g, (escape) => JSON.parse(`"${escape}"`));

/** Returns the part's text if it has the phrase, as it stands or once JSON's escapes are read. */
export function readingWith({ kind, name, text }, query) {
  const whole = kind === "call" ? `${name}(${text})` : text;
  return [whole, unescaped(whole)].map((each) => each.normalize()).find((each) => phrase(query.normalize()).test(each));
}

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
