// The lists of failed jobs and refused events. No row moves while a mouse is on its way to one.

import { link } from "./address.js";
import { call } from "./api.js";
import { dialog, toast } from "./dialogs.js";
import { busy, button, copyButton, el, put, reconcile } from "./dom.js";
import { inOrder } from "./pacing.js";
import { ago, counted, number } from "./wording.js";

const PAGE = 20;
const LARGEST_PAGE = 500;
const AIMING_MILLISECONDS = 3000;
const POST = { method: "POST" };
const DELETE = { method: "DELETE" };

export const failedJobs = (onChange) =>
  failureList("Failed jobs", "v1/failed-jobs", onChange, {
    noun: "failed job",
    loss: "They can no longer be retried.",
    describe: (job) => el("b", {}, `${job.kind} job`),
    actions: (job, path, settle) => [
      button("Retry", () =>
        call(`${path}/retry`, POST).then(
          // A job that no worker has a model for stays on the list, so its buttons stay too.
          ({ restarted, message }) => settle(message, restarted ? "good" : "warn"),
          (error) => settle(error.message, "bad"),
        ),
      ),
      button("Dismiss", () =>
        call(path, DELETE).then(
          () => settle("It was dismissed.", "good"),
          (error) => settle(error.message, "bad"),
        ),
      ),
    ],
    retryAll: () => call("v1/retry-failed-jobs", { ...POST, seconds: 600 }),
  });

export const refusedEvents = (onChange) =>
  failureList("Refused events", "v1/refused-events", onChange, {
    noun: "refused event",
    loss: "Their bodies are discarded, and may be the only copies of their messages.",
    describe: preview,
    actions: (event, path, settle) => [
      button("Read and retry", () =>
        call(path).then(
          (whole) => showEvent(whole, path, settle),
          (error) => settle(error.message, "bad"),
        ),
      ),
      button("Dismiss", () => confirmDiscard(event, path, settle)),
    ],
  });

const preview = (event) => el("code", {}, event.preview, event.size > 200 && "…");

const cause = ({ error }) => el("p.fault", {}, `${error.code}: ${error.message}`);

/** An event is read before it is retried, since it may undo or replace what came after it. */
function showEvent(event, path, settle) {
  const onSubmit = async () => settle((await call(`${path}/retry`, POST)).message, "good");
  const advice = event.is_whole
    ? `It was refused ${ago(event.created_at)}. A retry applies it to the session as that is now.`
    : `Not all of its ${number(event.size)} bytes were kept, so only its gateway can send it again.`;
  dialog(
    { title: "A refused event", action: event.is_whole && "Retry", onSubmit, wide: true, extra: copyButton(event.body) },
    cause(event),
    el("p", {}, advice),
    el("pre.quote", {}, event.body),
  );
}

function confirmDiscard(event, path, settle) {
  const onSubmit = () => call(path, DELETE).then(() => settle("It was dismissed.", "good"));
  const warning = el("p", {}, "Its body is discarded, and may be the only copy of its messages.");
  dialog({ title: "Dismiss this event?", action: "Discard", onSubmit }, warning, el("p.quote", {}, preview(event)));
}

function failureList(title, collection, onChange, { noun, loss, describe, actions, retryAll }) {
  const queue = inOrder();
  const rows = el("div", { onpointermove, onpointerleave: () => (aimingUntil = 0) });
  const note = el("span.faint", { role: "status" });
  const filter = el("input", { type: "search", placeholder: "Filter", "aria-label": `Filter ${noun}s`, maxlength: 200, oninput: () => reload(PAGE) });
  const more = button("Show more", () => reload(wanted + PAGE), "button.more");
  const [retryButton, dismissButton] = [retryAll && button("Retry all", retryEverything), button("Dismiss all", confirmDismissAll)];
  const header = el("header", {}, el("h2", {}, title), note, filter, retryButton, dismissButton);
  const node = el("section.failures", { "aria-label": title }, header, rows, more);
  /** What came of each row's last action. It outlives a redrawing of the row. */
  const outcomes = new Map();
  let wanted = PAGE;
  /** The list as it was last read, which the rows show unless a mouse is aiming at one. */
  let list = { items: [], total: 0, search: "" };
  let readFor = null;
  let aimingUntil = 0;
  more.hidden = true;

  function onpointermove({ pointerType }) {
    if (pointerType === "mouse") aimingUntil = Date.now() + AIMING_MILLISECONDS;
  }

  function reload(count = wanted) {
    [wanted, aimingUntil] = [count, 0];
    return busy(node, queue(load));
  }

  async function load() {
    const read = { items: [], search: filter.value.trim() };
    try {
      for (let cursor = ""; cursor != null && read.items.length < wanted; ) {
        const limit = Math.min(LARGEST_PAGE, wanted - read.items.length);
        const page = await call(`${collection}?${new URLSearchParams({ limit, search: read.search, ...(cursor && { cursor }) })}`);
        read.items.push(...page.items);
        [read.total, cursor] = [page.total, page.next_cursor];
      }
      list = read;
      draw();
    } catch (error) {
      put(note, el("span.fault", {}, error.message));
      readFor = null;
    }
  }

  function draw() {
    const { items, total, search } = list;
    if (Date.now() >= aimingUntil) reconcile(rows, items.map((each) => ({ ...each, age: ago(each.created_at) })), row);
    put(note, total ? `${number(Math.min(total, rows.childElementCount))} of ${number(total)}` : search ? "None match." : "None.");
    more.hidden = items.length >= total;
    dismissButton.disabled = !total;
    // It would retry the jobs that the filter hides, too.
    if (retryButton) retryButton.disabled = !total || Boolean(search);
  }

  async function retryEverything() {
    retryButton.disabled = true;
    await busy(node, retryAll()).then(
      ({ message }) => toast(message),
      (error) => toast(error.message, "bad"),
    );
    await reload();
    onChange();
  }

  /** Dismisses what the list has counted, and nothing that fails while the dialog is open. */
  function confirmDismissAll() {
    const { items, total, search } = list;
    async function onSubmit() {
      const { dismissed } = await call(`${collection}?${new URLSearchParams({ search, until: items[0].created_at })}`, DELETE);
      toast(`Dismissed ${counted(dismissed, noun)}.`);
      await reload();
      onChange();
    }
    const scope = search && el("p", {}, "These are the ones that match ", el("code", {}, search), ".");
    dialog({ title: `Dismiss ${counted(total, noun)}?`, action: "Dismiss", onSubmit }, scope, el("p", {}, loss));
  }

  function row(failure) {
    const { id, session, tenant, age } = failure;
    const outcome = el("span.outcome", { role: "status" });
    const buttons = el("div.actions", {}, actions(failure, `${collection}/${encodeURIComponent(id)}`, settle));
    function showOutcome() {
      const [message, state] = outcomes.get(id);
      put(outcome, message);
      outcome.dataset.state = state;
      // A disabled button would lose the keyboard's focus.
      for (const each of buttons.children) each.ariaDisabled = state === "good" || null;
    }
    function settle(message, state) {
      outcomes.set(id, [message, state]);
      showOutcome();
      toast(message, state);
      onChange();
    }
    if (outcomes.has(id)) showOutcome();
    const where = session && [el("a", { href: link({ session, tenant }) }, session), tenant && ` of ${tenant}`, " · "];
    const facts = el("small", {}, el("span", {}, where, age), outcome);
    return el("article.failure", { "data-key": id }, el("div", {}, describe(failure), cause(failure)), buttons, facts);
  }

  /** Takes what the status says of the list, and reads the list again if that has changed. */
  function notice(count, newest) {
    const state = JSON.stringify([count, newest.map((each) => each.id)]);
    if (state === readFor) return draw();
    readFor = state;
    queue(load);
  }

  return { node, notice };
}
