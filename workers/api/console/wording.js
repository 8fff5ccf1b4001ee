// Writes numbers, times and sums of money for people.

export const number = (value) => value.toLocaleString("en");

export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

export const percent = (share) => share.toLocaleString("en", { style: "percent" });

/** Writes cents, or more digits for a small sum. A deployment may set prices in any currency, so it has no sign. */
export const money = (sum) => sum.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: Math.abs(sum) < 0.1 ? 4 : 2 });

export const shortened = (text, length) => (text.length > length ? `${text.slice(0, length)}…` : text);

export function duration(seconds) {
  const units = [["d", 86400], ["h", 3600], ["min", 60]];
  const [unit, size] = units.find(([, size]) => seconds >= size) ?? ["s", 1];
  return `${Math.floor(seconds / size)} ${unit}`;
}

export function ago(timestamp) {
  const seconds = Date.now() / 1000 - timestamp;
  return seconds < 60 ? "just now" : `${duration(seconds)} ago`;
}
