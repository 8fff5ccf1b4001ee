// The backlog, workers and failures, and their summary in the top bar.

import { coalesced, post, read } from "./api.js";
import { ago, counted, duration, el, figure, number, reconcile, table, toast } from "./dom.js";
import { sessionLink } from "./list.js";

export function statusView() {
  const light = document.querySelector("#health");
  const node = el("section.page.status");

  const refresh = coalesced(async () => {
    try {
      draw(await read("v1/status"));
    } catch (error) {
      light.textContent = "No status";
      delete light.dataset.state;
      show([[verdict, { title: "No status", problems: [error.message] }]]);
    }
  });

  function draw(status) {
    const lines = { events: status.events, ...status.queues, outbox: status.outbox };
    const waiting = Object.values(lines).reduce((sum, line) => sum + line.waiting, 0);
    const failed = status.failed_job_count;
    const summary = [counted(status.workers.length, "worker"), `${number(waiting)} waiting`];
    light.textContent = [...summary, ...(failed ? [counted(failed, "failed job")] : [])].join(" · ");
    light.dataset.state = status.healthy ? (failed ? "warn" : "good") : "bad";
    const pauses = Object.entries(status.paused_providers).map(
      ([provider, seconds]) => `Calls to ${provider} pause for ${duration(seconds)}.`,
    );
    const dated = (failures) => failures.map((each) => ({ ...each, when: ago(each.created_at) }));
    show([
      [verdict, { title: status.healthy ? "Healthy" : "Unhealthy", problems: [...status.problems, ...pauses] }],
      [totals, { workers: status.workers.length, waiting, failed, refused: status.refused_event_count }],
      [backlog, lines],
      [failedJobs, dated(status.failed_jobs)],
      [refusedEvents, dated(status.refused_events)],
      [workers, status.workers],
    ]);
  }

  const show = (parts) =>
    reconcile(node, parts.map(([build, data], index) => ({ index, build, data })), ({ build, data }) => build(data));

  const failedJobs = (jobs) =>
    listing("Failed jobs", ["Job", "Session", "Error", "When", ""], jobs.map((job) => [job.kind, ...failure("failed-jobs", job)]));

  const refusedEvents = (events) =>
    listing(
      "Refused events",
      ["Event", "Session", "Error", "When", ""],
      events.map((event) => [el("code", {}, event.preview), ...failure("refused-events", event)]),
    );

  function failure(collection, { id, session, error, when }) {
    async function onclick() {
      try {
        const { restarted } = await post(`v1/${collection}/${encodeURIComponent(id)}/retry`);
        toast(restarted ? "It has started again." : "Its session no longer needs it, so it was cleared.");
      } catch (error) {
        toast(error.message);
      }
      refresh();
    }
    const link = session && el("a", { href: sessionLink(session) }, session);
    return [link, `${error.code}: ${error.message}`, when, el("button", { onclick }, "Retry")];
  }

  return { node, refresh };
}

const listing = (title, headings, rows) =>
  el("section", { "aria-label": title }, el("h2", {}, title), rows.length ? table(headings, rows) : el("p.faint", {}, "None."));

const verdict = ({ title, problems }) =>
  el("header", {}, el("h1", {}, title), problems.map((text) => el("p.fault", {}, text)));

const totals = ({ workers, waiting, failed, refused }) =>
  el(
    "div.figures",
    {},
    figure(workers, "worker"),
    figure(waiting, "waiting", "waiting"),
    figure(failed, "failed job"),
    figure(refused, "refused event"),
  );

const backlog = (lines) =>
  listing(
    "Backlog",
    ["Queue", "Waiting", "Oldest", "Running"],
    Object.entries(lines).map(([name, { waiting, oldest_seconds, running }]) => [
      name,
      number(waiting),
      waiting ? duration(oldest_seconds) : "–",
      running ?? "–",
    ]),
  );

const workers = (running) =>
  listing(
    "Workers",
    ["Name", "Model slots", "Has a model for"],
    running.map(({ name, concurrency, models }) => [name, concurrency, models.join(", ") || "nothing"]),
  );
