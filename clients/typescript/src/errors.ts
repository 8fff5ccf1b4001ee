/** A refusal by the service, or a failure to reach it. `code` is the wire's error code. */
export class OffturnError extends Error {
  override name = "OffturnError";

  constructor(
    readonly code: string,
    message: string,
    /** The error's other fields, such as the `event_id` of an event that got no reply. */
    readonly details: Record<string, unknown> = {},
  ) {
    super(message);
  }

  /** Whether the same request may succeed later. */
  get isTemporary(): boolean {
    return ["unavailable", "overloaded", "no_reply"].includes(this.code);
  }
}

/** Reads an error response, which may be a proxy's page and not ours. */
export async function errorOf(response: Response): Promise<OffturnError> {
  const body = (await response.json().catch(() => null)) as { error?: Record<string, unknown> };
  if (typeof body?.error?.code !== "string") {
    const code = response.status >= 500 ? "unavailable" : "invalid";
    return new OffturnError(code, `HTTP ${response.status} is not offturn's answer. Check the URL.`);
  }
  const { code, message, ...details } = body.error;
  return new OffturnError(code as string, String(message), details);
}

/** Waits before another try: twice as long after each failure, up to 5 seconds. */
export function backOff(failures: number, signal: AbortSignal): Promise<void> {
  const milliseconds = Math.min(5000, 100 * 2 ** failures) * (0.5 + Math.random() / 2);
  return new Promise((resolve) => {
    const end = () => {
      clearTimeout(timer);
      signal.removeEventListener("abort", end);
      resolve();
    };
    const timer = setTimeout(end, signal.aborted ? 0 : milliseconds);
    signal.addEventListener("abort", end);
  });
}
