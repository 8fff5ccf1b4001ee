// The status page: the backlog, the workers, and what has failed.

import { el, figure, put, reconcile, table } from "./dom.js";
import { failedJobs, refusedEvents } from "./failures.js";
import { backlogs, judged, waiting } from "./health.js";
import { duration, number } from "./wording.js";

export function statusView(onChange) {
  document.title = "Status · offturn";
  const verdict = el("h1", {}, "Status");
  // It has a fixed height, so that a finding that comes or goes moves no row of the lists.
  const findings = el("div.findings.scroll", { tabindex: 0, role: "region", "aria-label": "Findings" });
  const [totals, tables] = [el("div.figures"), el("div.tables")];
  const [jobs, events] = [failedJobs(onChange), refusedEvents(onChange)];
  const details = el("div", { hidden: true }, totals, tables, jobs.node, events.node);

  function showHealth(report) {
    const { status, cause } = report;
    const found = judged(report);
    put(verdict, found.verdict);
    const lines = found.findings.length ? found.findings : [[null, cause ?? "No problems, and no warnings."]];
    reconcile(findings, lines, ([state, text]) => el("p", { "data-state": state }, text));
    details.hidden = !status;
    if (!status) return;
    put(
      totals,
      figure(status.workers.length, "worker"),
      figure(waiting(status), "waiting", "waiting"),
      figure(status.failed_job_count, "failed job"),
      figure(status.refused_event_count, "refused event"),
    );
    put(tables, backlogTable(status), workerTable(status.workers));
    jobs.notice(status.failed_job_count, status.failed_jobs);
    events.notice(status.refused_event_count, status.refused_events);
  }

  return { node: el("section.status", {}, verdict, findings, details), showHealth };
}

const listing = (title, headings, rows) =>
  el("section", { "aria-label": title }, el("h2", {}, title), rows.length ? table(headings, rows) : el("p.faint", {}, "None."));

const backlogTable = (status) =>
  listing(
    "Backlog",
    ["Queue", "Waiting", "Oldest", "Running"],
    Object.entries(backlogs(status)).map(([name, { waiting, oldest_seconds, running }]) => [
      name,
      number(waiting),
      waiting ? duration(oldest_seconds) : "–",
      running ?? "–",
    ]),
  );

const workerTable = (workers) =>
  listing(
    "Workers",
    ["Name", "Model slots", "Has a model for"],
    workers.map(({ name, concurrency, models }) => [name, concurrency, models.join(", ") || "nothing"]),
  );
