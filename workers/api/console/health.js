// The lights in the top bar, and the warnings beside them. They keep to one line, so nothing under them moves.

import { call } from "./api.js";
import { caller } from "./caller.js";
import { el, reconcile } from "./dom.js";
import { counted, duration, number } from "./wording.js";

const PATIENCE = { seconds: 5 };

/** An event that is younger than this is on its way, as the console's own reads are, and is no backlog. */
const PASSING_SECONDS = 1;

export function backlogs({ events, queues, outbox }) {
  return { events: events.oldest_seconds < PASSING_SECONDS ? { waiting: 0 } : events, ...queues, outbox };
}

export const waiting = (status) => Object.values(backlogs(status)).reduce((sum, each) => sum + each.waiting, 0);

/** Sums a report up in a word and a colour, and lists what it found, each with its own colour. */
export function judged({ status, problems, warnings }) {
  const findings = [...problems.map((text) => ["bad", text]), ...warnings.map((text) => ["warn", text])];
  if (problems.length) return { findings, state: "bad", verdict: "Unhealthy" };
  if (warnings.length || status?.needs_attention) return { findings, state: "warn", verdict: "Needs a look" };
  return { findings, state: "good", verdict: "Healthy" };
}

export function healthBar() {
  const [live, light, banner] = ["#live", "#health", "#warnings"].map((id) => document.querySelector(id));
  let report = null;
  let streaming = null;

  function draw() {
    if (!report) return;
    const { status, isDown } = report;
    const isCutOff = isDown || status?.workers.length === 0;
    if (isCutOff) setLight(live, "Not live", "bad");
    else if (streaming != null) setLight(live, streaming ? "Live" : "Reconnecting", streaming ? "good" : "warn");
    const { state, verdict, findings } = judged(report);
    setLight(light, status ? summary(status) : verdict, state);
    reconcile(banner, findings, ([state, text]) => el("span", { "data-state": state }, text));
    banner.title = findings.map(([, text]) => text).join("\n");
  }

  return {
    /** Asks how the service is, shows the answer and returns it. */
    async look() {
      report = await fetchReport();
      draw();
      return report;
    },
    setStreaming(value) {
      streaming = value;
      draw();
    },
  };
}

async function fetchReport() {
  try {
    // The status is about every tenant, so a tenant learns only whether the service is up.
    if (caller.tenant) {
      const { healthy } = await call("healthz", { ...PATIENCE, accept: [503] });
      return { problems: healthy ? [] : ["The service is down or behind."], warnings: [] };
    }
    const status = await call("v1/status", PATIENCE);
    const pauses = Object.entries(status.paused_providers).map(
      ([provider, seconds]) => `Calls to ${provider} pause for ${duration(Math.ceil(seconds))}.`,
    );
    return { status, problems: status.problems, warnings: [...status.warnings, ...pauses] };
  } catch (error) {
    // An API with no database of its own has no status to give, though all may be well.
    const health = error.code && (await call("healthz", { ...PATIENCE, accept: [503] }).catch(() => null));
    const problems = health?.problems ?? [error.message];
    return { cause: error.message, problems, warnings: [], isDown: problems.length > 0 };
  }
}

function summary(status) {
  const failed = status.failed_job_count && counted(status.failed_job_count, "failed job");
  return [counted(status.workers.length, "worker"), `${number(waiting(status))} waiting`, failed].filter(Boolean).join(" · ");
}

function setLight(node, text, state) {
  if (node.textContent !== text) node.textContent = text;
  node.dataset.state = state;
}
