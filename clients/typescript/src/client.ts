import { backOff, errorOf, OffturnError } from "./errors.js";
import { type SubscribeOptions, Subscription } from "./subscription.js";
import type { Events, Replies } from "./wire.js";

export interface ClientOptions {
  /** The API's address. The default is http://127.0.0.1:7380. */
  url?: string;
  /** The operator's token, which `offturn token` prints, or a tenant's. */
  token?: string;
  /** With the operator's token, whose sessions to work on. A tenant's token says so by itself. */
  tenant?: string;
  /** Seconds that a call may take, with its retries. The default is 30. */
  timeout?: number;
}

export interface CallOptions {
  /** Seconds that this call may take, with its retries. */
  timeout?: number;
  signal?: AbortSignal;
}

/** A client of offturn's HTTP API. Wait for each call before sending a session's next event. */
export class Client {
  readonly #url: string;
  readonly #headers: Record<string, string>;
  readonly #timeout: number;
  readonly #tenant: string | undefined;

  constructor({ url = "http://127.0.0.1:7380", token, tenant, timeout = 30 }: ClientOptions = {}) {
    this.#url = new URL(url).href.replace(/\/+$/, "");
    this.#headers = token ? { Authorization: `Bearer ${token.trim()}` } : {};
    this.#timeout = timeout;
    this.#tenant = tenant;
  }

  /** Sends an event and returns its reply, or throws an `OffturnError`. */
  async ask<T extends keyof Events>(
    type: T,
    fields: Events[T],
    options: CallOptions = {},
  ): Promise<Replies[T]> {
    return (await this.#post(type, fields, options, true)) as Replies[T];
  }

  /** Sends an event without waiting for a worker, and returns the event's id. */
  async send<T extends keyof Events>(
    type: T,
    fields: Events[T],
    options: CallOptions = {},
  ): Promise<string> {
    return ((await this.#post(type, fields, options, false)) as { id: string }).id;
  }

  /** Follows updates. Once this has resolved, no later update is missed without a `gap`. */
  subscribe(options: SubscribeOptions = {}): Promise<Subscription> {
    const url = new URL(`${this.#url}/v1/updates`);
    if (options.session) url.searchParams.set("session", options.session);
    if (this.#tenant) url.searchParams.set("tenant", this.#tenant);
    return Subscription.open(url.href, this.#headers, options.after);
  }

  /** Every try has the same event id, so a change applies once however often it is sent. */
  async #post(type: string, fields: { id?: unknown }, options: CallOptions, waits: boolean) {
    const { timeout = this.#timeout, signal: cancel } = options;
    const id = fields.id ?? crypto.randomUUID();
    const deadline = AbortSignal.timeout(Math.ceil(timeout * 1000));
    const signal = cancel ? AbortSignal.any([deadline, cancel]) : deadline;
    const query = waits ? `timeout=${Math.min(600, Math.max(1, timeout))}` : "wait=false";
    const request = {
      method: "POST",
      headers: { ...this.#headers, "Content-Type": "application/json" },
      body: JSON.stringify({ tenant: this.#tenant, ...fields, id }),
      signal,
    };
    let failure = new OffturnError("no_reply", "No reply came in time.");
    for (let failures = 0; !deadline.aborted; failures++) {
      try {
        const response = await fetch(`${this.#url}/v1/events/${type}?${query}`, request);
        if (response.ok) return await response.json();
        failure = await errorOf(response);
      } catch {
        if (!signal.aborted) failure = new OffturnError("unavailable", "The API cannot be reached.");
      }
      cancel?.throwIfAborted();
      if (!failure.isTemporary) throw failure;
      await backOff(failures, signal);
    }
    failure.details.event_id = id;
    throw failure;
  }
}
