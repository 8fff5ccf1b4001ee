// The dialogs that change a session: rename, suggest and undo. Each names the session that it is for.

import { ask } from "./api.js";
import { dialog } from "./dialogs.js";
import { copyButton, el, put, spinner } from "./dom.js";
import { card, withCalls } from "./messages.js";
import { counted } from "./wording.js";

const QUOTED_MESSAGES = 20;
/** After these errors nobody knows whether the event was applied. A lost connection has no code. */
const UNANSWERED = [undefined, "no_reply", "unavailable", "internal"];

const naming = ({ session, title }) => el("p.faint", {}, title && [el("bdi", {}, title), " · "], el("bdi", {}, session));

export function rename(info, { suggest, onDone }) {
  const { session, title } = info;
  const input = el("input", { value: title, dir: "auto", "aria-label": "Title" });
  const hint = el("p.faint", {}, "An empty title clears it.");
  async function onSubmit() {
    await ask("rename", { session, title: input.value, if_exists: true });
    onDone();
  }
  dialog({ title: "Rename the session", action: "Save", onSubmit }, naming(info), input, hint);
  input.select();
  if (!suggest) return;
  const untouched = input.value;
  put(hint, spinner(), " Asking for a suggestion");
  ask("suggest_title", { session }).then(
    (reply) => {
      if (reply.title && input.value === untouched) input.value = reply.title;
      put(hint, reply.title ? `Suggested: ${reply.title}` : "There is nothing to title yet.");
    },
    (error) => put(hint, error.message),
  );
}

export function undo(info, { onDone }) {
  const { session } = info;
  const quote = el("div", {}, spinner());
  /** The revision that the quote is from. With it, no turn is undone unseen. */
  let revision = null;
  /** The event's id. Every press for one quote has the same, so a repeat gets the first one's reply. */
  let id = null;

  async function quoteLastTurn() {
    const page = await ask("get", { session, turn: -1, limit: QUOTED_MESSAGES });
    const more = page.next_cursor && el("p.faint", {}, "More messages follow, and they go too.");
    put(quote, withCalls(page.messages).map((message) => card(message)), more);
    [revision, id] = [page.revision, crypto.getRandomValues(new Uint32Array(4)).join("-")];
  }

  async function onSubmit() {
    if (revision === null) throw new Error("There is no turn here to undo.");
    try {
      const undone = await ask("rewind", { id, session, expect_revision: revision });
      if (node.open) showUndone(info, undone);
      onDone();
    } catch (error) {
      if (UNANSWERED.includes(error.code)) {
        throw new Error(`${error.message} The turn may have been undone. Press Undo to find out: it never takes a second turn.`);
      }
      if (error.code !== "conflict") throw error;
      await quoteLastTurn();
      throw new Error("The session changed, so nothing was undone. This is its last turn now: press Undo to take it back.");
    }
  }

  const warning = el("p", {}, "These messages leave the transcript. Only an export still has them.");
  const node = dialog({ title: "Undo the last turn?", action: "Undo", onSubmit, wide: true }, naming(info), warning, quote);
  quoteLastTurn().catch((error) => put(quote, el("p.fault", {}, error.message)));
}

function showUndone(info, { text, messages_undone }) {
  const box = el("textarea", { readonly: true, rows: 8, "aria-label": "The ask" }, text);
  dialog({ title: `Undid ${counted(messages_undone, "message")}`, wide: true, extra: copyButton(text) }, naming(info), box);
}
