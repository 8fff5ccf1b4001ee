// The lists of failed jobs and refused events. No row moves while the pointer is over its list.

import { link } from "./address.js";
import { call } from "./api.js";
import { dialog, toast } from "./dialogs.js";
import { button, copyButton, el, put } from "./dom.js";
import { inOrder } from "./pacing.js";
import { ago, number } from "./wording.js";

const POST = { method: "POST" };

export const failedJobs = (onChange) =>
  failureList("Failed jobs", "v1/failed-jobs", onChange, {
    describe: (job) => el("b", {}, `${job.kind} job`),
    retry: (path, settle) =>
      button("Retry", () =>
        call(`${path}/retry`, POST).then(
          // A job that no worker has a model for stays on the list, so its buttons stay too.
          ({ restarted, message }) => settle(message, { isGone: restarted }),
          (error) => settle(error.message),
        ),
      ),
    retryAll: () => call("v1/retry-failed-jobs", { ...POST, seconds: 600 }),
  });

export const refusedEvents = (onChange) =>
  failureList("Refused events", "v1/refused-events", onChange, {
    describe: (event) => el("code", {}, event.preview, event.size > 200 && "…"),
    retry: (path, settle) =>
      button("Read and retry", () =>
        call(path).then(
          (event) => showEvent(event, path, settle),
          (error) => settle(error.message),
        ),
      ),
  });

/** An event is read before it is retried, since it may undo or replace what came after it. */
function showEvent(event, path, settle) {
  async function onSubmit() {
    settle((await call(`${path}/retry`, POST)).message, { isGone: true });
  }
  const advice = event.is_whole
    ? `It was refused ${ago(event.created_at)}. A retry applies it to the session as that is now.`
    : `Not all of its ${number(event.size)} bytes were kept, so only its gateway can send it again.`;
  dialog(
    { title: "A refused event", action: event.is_whole && "Retry", onSubmit, wide: true, extra: copyButton(event.body) },
    el("p.fault", {}, `${event.error.code}: ${event.error.message}`),
    el("p", {}, advice),
    el("pre.quote", {}, event.body),
  );
}

function failureList(title, collection, onChange, { describe, retry, retryAll }) {
  const rows = el("div");
  const note = el("span.faint");
  const more = button("Show more", () => queue(() => load(cursor)), "button.more");
  const all = retryAll && button("Retry all", retryEverything);
  const node = el("section.failures", { "aria-label": title }, el("header", {}, el("h2", {}, title), note, all), rows, more);
  const queue = inOrder();
  let cursor = null;
  let shownState = null;
  more.hidden = true;

  /** Adds the page after a cursor. With none, it reads as many rows as were shown, afresh. */
  async function load(after) {
    const query = after ? { cursor: after } : { limit: Math.min(500, Math.max(20, rows.childElementCount)) };
    try {
      const page = await call(`${collection}?${new URLSearchParams(query)}`);
      if (!after) put(rows);
      rows.append(...page.items.map(row));
      cursor = page.next_cursor;
      more.hidden = !cursor;
      put(note, page.total ? `${number(rows.childElementCount)} of ${number(page.total)}` : "None.");
      if (all) all.hidden = !page.total;
    } catch (error) {
      put(note, error.message);
      shownState = null;
    }
  }

  async function retryEverything() {
    all.disabled = true;
    toast((await retryAll().catch((error) => error)).message);
    all.disabled = false;
    await queue(() => load());
    onChange();
  }

  function row(failure) {
    const path = `${collection}/${encodeURIComponent(failure.id)}`;
    const outcome = el("p.outcome", { role: "status" });
    function settle(message, { isGone } = {}) {
      put(outcome, message);
      toast(message);
      for (const each of actions.children) each.disabled = Boolean(isGone);
      onChange();
    }
    const dismiss = () =>
      call(path, { method: "DELETE" }).then(
        () => settle("It was dismissed.", { isGone: true }),
        (error) => settle(error.message),
      );
    const actions = el("div.actions", {}, retry(path, settle), button("Dismiss", dismiss));
    const { session, error, created_at } = failure;
    const facts = el("small", {}, session && [el("a", { href: link({ session }) }, session), " · "], ago(created_at));
    const cause = el("p.fault", {}, `${error.code}: ${error.message}`);
    return el("article.failure", {}, el("div", {}, describe(failure), cause), actions, facts, outcome);
  }

  /** Takes what the status says of the list, and reads the list again if that has changed. */
  function notice(count, newest) {
    const state = JSON.stringify([count, newest.map((each) => [each.id, ago(each.created_at)])]);
    if (state === shownState || rows.matches(":hover")) return;
    shownState = state;
    queue(() => load());
  }

  return { node, notice };
}
