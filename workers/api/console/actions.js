// The dialogs of one session: rename, suggest, undo, and the originals behind a mark.

import { ask, show } from "./api.js";
import { counted, dialog, el, number, put, toast } from "./dom.js";
import { card, content } from "./messages.js";

const ORIGINAL_CHARACTERS = 50_000;

export function rename({ session, title }, { suggest, onDone }) {
  const input = el("input", { value: title, dir: "auto", "aria-label": "Title" });
  const hint = el("p.faint", {}, "An empty title clears it.");
  async function onSubmit() {
    await ask("rename", { session, title: input.value });
    onDone();
  }
  dialog({ title: "Rename the session", action: "Save", onSubmit }, input, hint);
  input.select();
  if (!suggest) return;
  const untouched = input.value;
  put(hint, el("span.spinner"), " Asking for a suggestion");
  ask("suggest_title", { session }).then(
    (reply) => {
      const typed = input.value !== untouched;
      if (reply.title && !typed) input.value = reply.title;
      put(hint, reply.title ? `Suggested: ${reply.title}` : "There is nothing to title yet.");
    },
    (error) => put(hint, error.message),
  );
}

export function undo({ session, revision }, { onDone }) {
  async function onSubmit() {
    // With the revision, a turn that arrives meanwhile is not undone unseen.
    const undone = await ask("rewind", { session, expect_revision: revision });
    toast(`Undid ${counted(undone.messages_undone, "message")}: ${undone.text.slice(0, 200)}`);
    onDone();
  }
  const warning = "The last ask and all after it leave the transcript. Only an export still has them.";
  dialog({ title: "Undo the last turn?", action: "Undo", onSubmit }, el("p", {}, warning));
}

export function showOriginal(session, ref) {
  const body = el("div.message", {}, el("span.spinner"));
  dialog({ title: `The original of ${ref}`, wide: true }, body);
  show("original", { session, ref }).then(
    (reply) => put(body, content(reply.content, { isResult: true, length: ORIGINAL_CHARACTERS })),
    (error) => put(body, el("p.fault", {}, error.message)),
  );
}

/** The compactions behind a summary, each with the messages that it took out. */
export function showSummarised(session, compactions, transcript) {
  const original = (id) =>
    transcript.has(id)
      ? card(transcript.get(id), { labels: el("span.faint", {}, id) })
      : el("button.more", { type: "button", onclick: () => showOriginal(session, id) }, `Open ${id}`);
  dialog(
    { title: "What the summary stands for", wide: true },
    compactions.map((each) => {
      const by = each.model ? `${each.source} (${each.model})` : each.source;
      const sizes = `${number(each.tokens_before)} → ${number(each.tokens_after)} tokens`;
      const taken = counted(each.source_ids.length, "message");
      return [el("p", {}, el("b", {}, `${taken}, by ${by}: ${sizes}. `), each.reason), each.source_ids.map(original)];
    }),
  );
}
