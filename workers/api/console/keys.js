// The keyboard's short ways between the list and the open session.

const nav = document.querySelector("nav");
const main = document.querySelector("main");
const search = document.querySelector("#search");

export const KEYS = [
  ["/", "Search the sessions"],
  ["↑ ↓", "Move through the list"],
  ["Enter", "Open a session, and go to it"],
  ["f", "Find in the open session"],
  ["Esc", "Go back to the list"],
];

export function listenToKeys() {
  nav.addEventListener("click", (event) => event.target.closest(".row") && main.focus());
  addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog")) return;
    const next = destination(event);
    if (!next) return;
    event.preventDefault();
    next.focus();
  });
}

function destination({ key, target }) {
  const isTyping = target.matches("input, select");
  if (key === "/" && !isTyping) return search;
  if (key === "f" && !isTyping) return main.querySelector(".session input[type=search]");
  if (key === "Escape" && main.contains(target) && !target.value) return nav.querySelector("[aria-current]") ?? search;
  const stops = [search, ...nav.querySelectorAll(".row")];
  const step = { ArrowDown: 1, ArrowUp: -1 }[key];
  return step && stops.includes(target) ? stops[stops.indexOf(target) + step] : null;
}
