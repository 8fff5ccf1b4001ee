import { backOff, errorOf, OffturnError } from "./errors.js";
import type { Updates } from "./wire.js";

export type Update = Updates[keyof Updates];

/** Says that some updates are no longer kept. Fetch what you show again, with `get` or `list`. */
export interface Gap {
  type: "gap";
  message: string;
}

export interface SubscribeOptions {
  /** Without it, the updates of every session come, and one may repeat: compare `seq`. */
  session?: string;
  /** An earlier subscription's `position` to resume from, or "0" for the beginning. */
  after?: string;
}

// The API sends something every 15 seconds, so a longer silence means a dead connection.
const SILENCE_MILLISECONDS = 45_000;

/** A stream of updates for `for await`. It reconnects and resumes by itself until it is closed. */
export class Subscription implements AsyncIterable<Update | Gap> {
  /** The id of the last update handed over. Store it to resume after a restart. */
  position = "";
  readonly #closed = new AbortController();
  #events!: AsyncGenerator<Map<string, string>>;

  private constructor(
    private readonly url: string,
    private readonly headers: Record<string, string>,
  ) {}

  static async open(url: string, headers: Record<string, string>, after = "") {
    const subscription = new Subscription(url, headers);
    subscription.position = after;
    subscription.#events = subscription.#connect();
    // The first event carries only the position from which the stream starts.
    const first = await subscription.#events.next();
    if (first.done) throw new OffturnError("unavailable", "The API closed the stream.");
    subscription.position = first.value.get("id") ?? "";
    return subscription;
  }

  close(): void {
    this.#closed.abort();
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Update | Gap> {
    const closed = this.#closed.signal;
    try {
      for (let failures = 0; !closed.aborted; failures++) {
        try {
          for await (const event of this.#events) {
            failures = 0;
            this.position = event.get("id") ?? this.position;
            const data = event.get("data");
            if (data === undefined) continue;
            const body = JSON.parse(data);
            yield event.get("event") === "gap" ? { type: "gap", message: body.message } : body;
          }
        } catch (error) {
          if (!(error instanceof OffturnError && error.isTemporary)) throw error;
        }
        await backOff(failures, closed);
        this.#events = this.#connect();
      }
    } finally {
      this.close();
    }
  }

  /** Yields the fields of each server-sent event, for as long as one connection lasts. */
  async *#connect(): AsyncGenerator<Map<string, string>> {
    const silence = new AbortController();
    const inTime = <T>(work: Promise<T>) => {
      const timer = setTimeout(() => silence.abort(), SILENCE_MILLISECONDS);
      return work.finally(() => clearTimeout(timer));
    };
    const signal = AbortSignal.any([this.#closed.signal, silence.signal]);
    const headers = { ...this.headers, "Last-Event-ID": this.position };
    try {
      const response = await inTime(fetch(this.url, { headers, signal }));
      if (!response.ok || !response.body) throw await errorOf(response);
      const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
      for (let rest = "", read; !(read = await inTime(reader.read())).done; ) {
        const blocks = (rest + read.value).split("\n\n");
        rest = blocks.pop() ?? "";
        for (const block of blocks) yield new Map(block.split("\n").map(field));
      }
    } catch (error) {
      if (error instanceof OffturnError) throw error;
      throw new OffturnError("unavailable", "The API cannot be reached.");
    }
  }
}

function field(line: string): [string, string] {
  const colon = line.indexOf(":");
  return [line.slice(0, colon), line.slice(colon + 1).trimStart()];
}
