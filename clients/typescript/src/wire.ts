// `make docs` writes this file from the API's schemas.

export interface Events {
  /** Appends messages to the session. */
  turn: {
    /** Give your own to make sending it again safe. */
    id?: string | number | null;
    /** Whose list of sessions the event is about. If the event's session has another owner, it is refused. */
    owner?: string | number | null;
    /** Whose namespace the event is in. The API and the proxy set it from a tenant's token. Without it, it is the tenant named `default`. */
    tenant?: string | null;
    /** The W3C trace context of the span that sends the event. */
    traceparent?: string | null;
    /** The session's id, which the gateway chooses. */
    session: string | number;
    /** The session that this one continues. */
    parent?: string | number | null;
    /** Where a renamer finds the session's thread. */
    route?: {
      /** It is `discord`, `telegram`, or a name of your own. */
      platform: string | number;
      /** The thread or the topic to rename. */
      thread_id?: string | number | null;
      /** The Telegram chat that holds the topic. */
      chat_id?: string | number | null;
      /** The name that the thread began with, which may be replaced. */
      initial_name?: string | null;
    } | null;
    /** The chat model's name. It gives the defaults for the window, prices and cache. Naming another model clears `context_window`, `cache_seconds`, `max_tokens` and `client_compacts`. */
    model?: string | number | null;
    /** A window to use in place of the model's and the deployment's, or 0 for none. The session's own setting outranks it. */
    context_window?: number | null;
    /** The lifetime that the request asks of the prompt cache. */
    cache_seconds?: number | null;
    /** The request's limit on the answer. That much is kept free, where the provider counts it against the window. */
    max_tokens?: number | null;
    /** The caller compacts its own history. We then compact only if a setting asks for it or the request would not fit. */
    client_compacts?: boolean | null;
    /** The system prompt. It stays on the session. */
    system?: string | Array<object> | null;
    /** The provider's usage object for the reply, which corrects our token counts. */
    usage?: object | null;
    /** The usage of each further call that the proxy made for this reply, after answering a fetch. */
    later_usage?: Array<object> | null;
    /** How many tokens of tool definitions the proxy added to the request. */
    added_tokens?: number | null;
    /** The context that the reply was written from. Default: the last one served. */
    context_id?: string | number | null;
    /** The format of `messages`. It is detected if absent. */
    format?: "openai" | "anthropic" | "responses" | null;
    /** The tool definitions as the provider gets them. They stay on the session. */
    tools?: Array<object> | null;
    /** When it happened, in seconds since 1970. Default: on arrival. */
    at?: number | null;
    /** The provider refused the context as too long, so the next one is smaller. */
    too_long?: boolean | null;
    /** The provider refused the context's signed thinking, so what is stored of it is left out from now on. */
    thinking_refused?: boolean | null;
    /** The model was sent the whole history, not offturn's context. `usage` then shows in the cost report what that context would have saved. */
    shadow?: boolean | null;
    /** The new replies were written from the history as it was sent, as in an outage. Their signed thinking is valid only after that history. */
    bypassed?: boolean | null;
    /** The model never got the last context that was served, and what it got instead is unknown. The signed thinking of the new replies is left out of later contexts. */
    context_lost?: boolean | null;
    /** The new messages. */
    messages?: Array<unknown> | null;
    /** The turn is refused unless the session is at this revision. */
    expect_revision?: number | null;
    /** At another revision than `expect_revision`, the turn is not refused. Its messages are left out, and its `usage` still counts. */
    skip_if_stale?: boolean | null;
  };
  /** Makes the session's messages match a whole history, keeping those that it already has. */
  sync: {
    /** Give your own to make sending it again safe. */
    id?: string | number | null;
    /** Whose list of sessions the event is about. If the event's session has another owner, it is refused. */
    owner?: string | number | null;
    /** Whose namespace the event is in. The API and the proxy set it from a tenant's token. Without it, it is the tenant named `default`. */
    tenant?: string | null;
    /** The W3C trace context of the span that sends the event. */
    traceparent?: string | null;
    /** The session's id, which the gateway chooses. */
    session: string | number;
    /** The session that this one continues. */
    parent?: string | number | null;
    /** Where a renamer finds the session's thread. */
    route?: {
      /** It is `discord`, `telegram`, or a name of your own. */
      platform: string | number;
      /** The thread or the topic to rename. */
      thread_id?: string | number | null;
      /** The Telegram chat that holds the topic. */
      chat_id?: string | number | null;
      /** The name that the thread began with, which may be replaced. */
      initial_name?: string | null;
    } | null;
    /** The chat model's name. It gives the defaults for the window, prices and cache. Naming another model clears `context_window`, `cache_seconds`, `max_tokens` and `client_compacts`. */
    model?: string | number | null;
    /** A window to use in place of the model's and the deployment's, or 0 for none. The session's own setting outranks it. */
    context_window?: number | null;
    /** The lifetime that the request asks of the prompt cache. */
    cache_seconds?: number | null;
    /** The request's limit on the answer. That much is kept free, where the provider counts it against the window. */
    max_tokens?: number | null;
    /** The caller compacts its own history. We then compact only if a setting asks for it or the request would not fit. */
    client_compacts?: boolean | null;
    /** The system prompt. It stays on the session. */
    system?: string | Array<object> | null;
    /** The provider's usage object for the reply, which corrects our token counts. */
    usage?: object | null;
    /** The usage of each further call that the proxy made for this reply, after answering a fetch. */
    later_usage?: Array<object> | null;
    /** How many tokens of tool definitions the proxy added to the request. */
    added_tokens?: number | null;
    /** The context that the reply was written from. Default: the last one served. */
    context_id?: string | number | null;
    /** The format of `messages`. It is detected if absent. */
    format?: "openai" | "anthropic" | "responses" | null;
    /** The tool definitions as the provider gets them. They stay on the session. */
    tools?: Array<object> | null;
    /** When it happened, in seconds since 1970. Default: on arrival. */
    at?: number | null;
    /** The provider refused the context as too long, so the next one is smaller. */
    too_long?: boolean | null;
    /** The provider refused the context's signed thinking, so what is stored of it is left out from now on. */
    thinking_refused?: boolean | null;
    /** The model was sent the whole history, not offturn's context. `usage` then shows in the cost report what that context would have saved. */
    shadow?: boolean | null;
    /** The new replies were written from the history as it was sent, as in an outage. Their signed thinking is valid only after that history. */
    bypassed?: boolean | null;
    /** The model never got the last context that was served, and what it got instead is unknown. The signed thinking of the new replies is left out of later contexts. */
    context_lost?: boolean | null;
    /** The whole history, or what follows `after`. */
    messages: Array<unknown>;
    /** The `history_id` of an earlier sync, which `messages` continue. If the session no longer has that history, the answer is `conflict`: send the whole history then. */
    after?: string | number | null;
    /** The history is too large for one event, and later syncs continue it. Stored messages that follow this part are not undone. */
    incomplete?: boolean | null;
    /** If the session has no messages, it starts as a branch of this one, with the beginning that `messages` share with it. That keeps the provider's cache. */
    fork_from?: string | number | null;
    /** The caller has just summarised its history. What is missing from it stays searchable, and is not undone. The best-known clients' summaries need no flag. */
    compacted?: boolean | null;
    /** The reply also has the `context` for the next model call. */
    want_context?: boolean | null;
    /** Nothing is stored or undone. `added` says how many messages follow the beginning that the session has, and the `context` is a read-only one of that beginning. */
    read_only?: boolean | null;
    /** With `want_context`, it works as in the `context` event. */
    holds?: string | null;
    /** With `want_context`, it works as in the `context` event. */
    reuse?: boolean | null;
    /** With `want_context`, it works as in the `context` event. */
    volatile?: string | null;
  };
  /** Replaces one message, and leaves those after it. The old text counts as undone. */
  edit: {
    /** Give your own to make sending it again safe. */
    id?: string | number | null;
    /** Whose list of sessions the event is about. If the event's session has another owner, it is refused. */
    owner?: string | number | null;
    /** Whose namespace the event is in. The API and the proxy set it from a tenant's token. Without it, it is the tenant named `default`. */
    tenant?: string | null;
    /** The W3C trace context of the span that sends the event. */
    traceparent?: string | null;
    /** The session's id, which the gateway chooses. */
    session: string | number;
    /** The session that this one continues. */
    parent?: string | number | null;
    /** Where a renamer finds the session's thread. */
    route?: {
      /** It is `discord`, `telegram`, or a name of your own. */
      platform: string | number;
      /** The thread or the topic to rename. */
      thread_id?: string | number | null;
      /** The Telegram chat that holds the topic. */
      chat_id?: string | number | null;
      /** The name that the thread began with, which may be replaced. */
      initial_name?: string | null;
    } | null;
    /** The message to replace, by our id or its `meta.id`. */
    message_id: string | number;
    /** The new one, with the same role. `meta` and `name` stay. */
    message: unknown;
  };
  /** Overrides settings for the session. `null` returns one to its default. */
  configure: {
    /** Give your own to make sending it again safe. */
    id?: string | number | null;
    /** Whose list of sessions the event is about. If the event's session has another owner, it is refused. */
    owner?: string | number | null;
    /** Whose namespace the event is in. The API and the proxy set it from a tenant's token. Without it, it is the tenant named `default`. */
    tenant?: string | null;
    /** The W3C trace context of the span that sends the event. */
    traceparent?: string | null;
    /** The session's id, which the gateway chooses. */
    session: string | number;
    /** The session that this one continues. */
    parent?: string | number | null;
    /** Where a renamer finds the session's thread. */
    route?: {
      /** It is `discord`, `telegram`, or a name of your own. */
      platform: string | number;
      /** The thread or the topic to rename. */
      thread_id?: string | number | null;
      /** The Telegram chat that holds the topic. */
      chat_id?: string | number | null;
      /** The name that the thread began with, which may be replaced. */
      initial_name?: string | null;
    } | null;
    /** The settings to change, by name. */
    settings?: {
      /** Contexts are served in this provider's format. By default it is that of the session's messages. */
      format?: "openai" | "anthropic" | "responses" | null;
      /** The chat model's window holds this many tokens. Unless this is set, a `model` that offturn knows gives it. */
      context_window?: number | null;
      /** This many tokens are kept free for the answer. The default is 5% of the window, or the request's `max_tokens` where the provider counts that. */
      reserve_tokens?: number | null;
      /** A compaction starts when the context fills this share of the window. */
      threshold_fraction?: number | null;
      /** A compaction also starts above this many tokens. */
      trigger_tokens?: number | null;
      /** A compaction keeps this many messages, room allowing. By default their size decides. */
      keep_last?: number | null;
      /** Summaries come from `llm`, `digest` or the plug-in with this name. With no model, `llm` gives digests. */
      summariser?: string | null;
      /** This model writes summaries. */
      summary_model?: string | null;
      /** The summary model is sent this thinking type, or none for `default`. */
      summary_thinking?: "disabled" | "adaptive" | "between_tools" | "default" | null;
      /** One call to the summary model may take this many seconds. */
      summary_timeout?: number | null;
      /** A summary aims to stay within this many tokens. */
      summary_tokens?: number | null;
      /** The summary model reads at most this many tokens in one call. More is read in parts. */
      summary_input_tokens?: number | null;
      /** Old messages are dropped by this strategy instead of being summarised. */
      trim?: "keep_last" | "keep_first_and_last" | "max_tokens" | null;
      /** `keep_first_and_last` keeps this many opening messages, if they fit in a quarter of the room. */
      keep_first?: number | null;
      /** `max_tokens` trims the context to this size. The default is half the room. */
      trim_tokens?: number | null;
      /** Tool output is shrunk unless this is false. */
      shrink?: boolean | null;
      /** The output of these tools is never shrunk or set aside, and is cut only to fit the window. */
      exempt_tools?: Array<string> | null;
      /** Old media is left out to keep a context within this many bytes. The default is just below the provider's limit. */
      max_bytes?: number | null;
      /** Old images are left out to keep a context within this many. The default is the provider's limit. */
      max_images?: number | null;
      /** Stale tool output gives way to a note when that lowers the bill. This needs `retrieval`. */
      set_aside?: boolean | null;
      /** The provider's prompt cache lasts this long unused. Give 0 if it has none. By default the request and the `model` say, and an unknown cache never counts as expired. */
      cache_seconds?: number | null;
      /** A cached token costs this times the input price. Unless this is set, the `model` gives it. */
      cache_read_multiplier?: number | null;
      /** A token that is written to the cache costs this times the input price. Unless this is set, the `model` gives it. */
      cache_write_multiplier?: number | null;
      /** The chat model charges this much for a million input tokens. By default the `model` gives it. */
      input_price?: number | null;
      /** The chat model charges this much for a million output tokens. By default the `model` gives it. */
      output_price?: number | null;
      /** This says whether the model can fetch and search originals. By default the session's `tools` decide. */
      retrieval?: boolean | null;
      /** Compacted messages that bear on an ask are quoted beside it, unless this is false. */
      recall?: boolean | null;
      /** With `owner`, recall and `search_history` also read the owner's other sessions. The owner must have been given as `owner` or `X-Offturn-Owner`. */
      recall_from?: "session" | "owner" | null;
      /** At most this many tokens are recalled for one ask. By default the room decides. */
      recall_tokens?: number | null;
      /** The ask is repeated after shrunk output, unless this is false. */
      echo?: boolean | null;
      /** Elements with these tags are machine text when they come before an ask. */
      wrapper_tags?: Array<string> | null;
      /** A user message that starts with one of these is a machine's, and no ask. */
      machine_prefixes?: Array<string> | null;
      /** Whether sessions get automatic titles. */
      titling?: boolean | null;
      /** Whether a model improves the title that a rule derived. */
      title_upgrade?: boolean | null;
      /** Whether a model's title follows a chat that has moved to another subject for good. */
      retitle?: boolean | null;
      /** A `descriptive` title names the goal in 3 to 7 words, and a `task` title is a command of up to 4 words and 36 characters. */
      title_style?: "descriptive" | "task" | null;
      /** The provider's name for the model that writes titles. */
      title_model?: string | null;
      /** The thinking type that title calls send. With `default` they send none. */
      title_thinking?: "disabled" | "adaptive" | "between_tools" | "default" | null;
      /** How many seconds one call to the title model may take. */
      title_timeout?: number | null;
      /** The language of a model's titles, such as `German`. Unset, it is the user's. */
      title_language?: string | null;
      /** The model that the gateway runs now. Changing it cancels a pending upgrade, so that a local server does not reload a model that it has just evicted. */
      runtime?: string | null;
    };
    /** Moves the session to this owner. */
    new_owner?: string | number | null;
  };
  /** Sets the title, or clears it when empty. */
  rename: {
    /** Give your own to make sending it again safe. */
    id?: string | number | null;
    /** Whose list of sessions the event is about. If the event's session has another owner, it is refused. */
    owner?: string | number | null;
    /** Whose namespace the event is in. The API and the proxy set it from a tenant's token. Without it, it is the tenant named `default`. */
    tenant?: string | null;
    /** The W3C trace context of the span that sends the event. */
    traceparent?: string | null;
    /** The session's id, which the gateway chooses. */
    session: string | number;
    /** The session that this one continues. */
    parent?: string | number | null;
    /** Where a renamer finds the session's thread. */
    route?: {
      /** It is `discord`, `telegram`, or a name of your own. */
      platform: string | number;
      /** The thread or the topic to rename. */
      thread_id?: string | number | null;
      /** The Telegram chat that holds the topic. */
      chat_id?: string | number | null;
      /** The name that the thread began with, which may be replaced. */
      initial_name?: string | null;
    } | null;
    /** The new title. An empty one clears it. */
    title: string | null;
    /** It is `platform` if a person has already set this name there. */
    origin?: "platform" | null;
    /** The answer is `not_found` instead of a new session. */
    if_exists?: boolean | null;
  };
  /** Proposes a title for a rename box, without storing it. */
  suggest_title: {
    /** Give your own to make sending it again safe. */
    id?: string | number | null;
    /** Whose list of sessions the event is about. If the event's session has another owner, it is refused. */
    owner?: string | number | null;
    /** Whose namespace the event is in. The API and the proxy set it from a tenant's token. Without it, it is the tenant named `default`. */
    tenant?: string | null;
    /** The W3C trace context of the span that sends the event. */
    traceparent?: string | null;
    /** The session's id, which the gateway chooses. */
    session: string | number;
    /** The session that this one continues. */
    parent?: string | number | null;
    /** Where a renamer finds the session's thread. */
    route?: {
      /** It is `discord`, `telegram`, or a name of your own. */
      platform: string | number;
      /** The thread or the topic to rename. */
      thread_id?: string | number | null;
      /** The Telegram chat that holds the topic. */
      chat_id?: string | number | null;
      /** The name that the thread began with, which may be replaced. */
      initial_name?: string | null;
    } | null;
  };
  /** Builds the messages for the next model call. */
  context: {
    /** Give your own to make sending it again safe. */
    id?: string | number | null;
    /** Whose list of sessions the event is about. If the event's session has another owner, it is refused. */
    owner?: string | number | null;
    /** Whose namespace the event is in. The API and the proxy set it from a tenant's token. Without it, it is the tenant named `default`. */
    tenant?: string | null;
    /** The W3C trace context of the span that sends the event. */
    traceparent?: string | null;
    /** The session's id, which the gateway chooses. */
    session: string | number;
    /** The session that this one continues. */
    parent?: string | number | null;
    /** Where a renamer finds the session's thread. */
    route?: {
      /** It is `discord`, `telegram`, or a name of your own. */
      platform: string | number;
      /** The thread or the topic to rename. */
      thread_id?: string | number | null;
      /** The Telegram chat that holds the topic. */
      chat_id?: string | number | null;
      /** The name that the thread began with, which may be replaced. */
      initial_name?: string | null;
    } | null;
    /** The chat model's name. It gives the defaults for the window, prices and cache. Naming another model clears `context_window`, `cache_seconds`, `max_tokens` and `client_compacts`. */
    model?: string | number | null;
    /** A window to use in place of the model's and the deployment's, or 0 for none. The session's own setting outranks it. */
    context_window?: number | null;
    /** The lifetime that the request asks of the prompt cache. */
    cache_seconds?: number | null;
    /** The request's limit on the answer. That much is kept free, where the provider counts it against the window. */
    max_tokens?: number | null;
    /** The caller compacts its own history. We then compact only if a setting asks for it or the request would not fit. */
    client_compacts?: boolean | null;
    /** The provider's format to answer in. By default, the session's. */
    format?: "openai" | "anthropic" | "responses" | null;
    /** When the model is to be called, in seconds since 1970; by default, now. It tells whether the provider's cache is still warm. */
    at?: number | null;
    /** Text that changes from turn to turn, such as the time. It is served after the newest message and stays there, so the cache holds. A text is not repeated. */
    volatile?: string | null;
    /** The `fingerprint` of a context that the caller has kept. If the new one begins with it, the reply has only the rest. */
    holds?: string | null;
    /** If the new context does not begin with the one that the caller `holds`, the reply may list the messages that both have under `reused`, in place of sending them. */
    reuse?: boolean | null;
    /** The reply is the last served context and the messages stored since, for a side request that should share its cache. Nothing is compacted, set aside or recorded. */
    read_only?: boolean | null;
    /** A `read_only` context ends with the message that has this id. */
    upto?: string | number | null;
  };
  /** Shows the next context and how it came about, without counting it as served. */
  inspect: {
    /** Give your own to make sending it again safe. */
    id?: string | number | null;
    /** Whose list of sessions the event is about. If the event's session has another owner, it is refused. */
    owner?: string | number | null;
    /** Whose namespace the event is in. The API and the proxy set it from a tenant's token. Without it, it is the tenant named `default`. */
    tenant?: string | null;
    /** The W3C trace context of the span that sends the event. */
    traceparent?: string | null;
    /** The session's id, which the gateway chooses. */
    session: string | number;
    /** The session that this one continues. */
    parent?: string | number | null;
    /** Where a renamer finds the session's thread. */
    route?: {
      /** It is `discord`, `telegram`, or a name of your own. */
      platform: string | number;
      /** The thread or the topic to rename. */
      thread_id?: string | number | null;
      /** The Telegram chat that holds the topic. */
      chat_id?: string | number | null;
      /** The name that the thread began with, which may be replaced. */
      initial_name?: string | null;
    } | null;
    /** The provider's format to answer in. By default, the session's. */
    format?: "openai" | "anthropic" | "responses" | null;
    /** When the model is to be called, in seconds since 1970; by default, now. It tells whether the provider's cache is still warm. */
    at?: number | null;
    /** An answer, by our id or its `meta.id`. The context that it was written from is shown in place of the next one, followed by what the proxy fetched for it. */
    message_id?: string | number | null;
    /** A context that cannot fit is shown with its `refusal`, instead of refused. */
    allow_unfit?: boolean | null;
  };
  /** Compacts now, whatever the threshold. */
  compact: {
    /** Give your own to make sending it again safe. */
    id?: string | number | null;
    /** Whose list of sessions the event is about. If the event's session has another owner, it is refused. */
    owner?: string | number | null;
    /** Whose namespace the event is in. The API and the proxy set it from a tenant's token. Without it, it is the tenant named `default`. */
    tenant?: string | null;
    /** The W3C trace context of the span that sends the event. */
    traceparent?: string | null;
    /** The session's id, which the gateway chooses. */
    session: string | number;
    /** The session that this one continues. */
    parent?: string | number | null;
    /** Where a renamer finds the session's thread. */
    route?: {
      /** It is `discord`, `telegram`, or a name of your own. */
      platform: string | number;
      /** The thread or the topic to rename. */
      thread_id?: string | number | null;
      /** The Telegram chat that holds the topic. */
      chat_id?: string | number | null;
      /** The name that the thread began with, which may be replaced. */
      initial_name?: string | null;
    } | null;
    /** What the summary should take most care to keep. */
    focus?: string | null;
  };
  /** Undoes a user turn and everything after it. */
  rewind: {
    /** Give your own to make sending it again safe. */
    id?: string | number | null;
    /** Whose list of sessions the event is about. If the event's session has another owner, it is refused. */
    owner?: string | number | null;
    /** Whose namespace the event is in. The API and the proxy set it from a tenant's token. Without it, it is the tenant named `default`. */
    tenant?: string | null;
    /** The W3C trace context of the span that sends the event. */
    traceparent?: string | null;
    /** The session's id, which the gateway chooses. */
    session: string | number;
    /** The session that this one continues. */
    parent?: string | number | null;
    /** Where a renamer finds the session's thread. */
    route?: {
      /** It is `discord`, `telegram`, or a name of your own. */
      platform: string | number;
      /** The thread or the topic to rename. */
      thread_id?: string | number | null;
      /** The Telegram chat that holds the topic. */
      chat_id?: string | number | null;
      /** The name that the thread began with, which may be replaced. */
      initial_name?: string | null;
    } | null;
    /** The user turn, counted from 0 or back from -1. Default: the last one. */
    turn?: number | null;
    /** Picks the turn with this message, by our id or its `meta.id`. */
    message_id?: string | number | null;
    /** The reply's `text` is exactly what was sent. A turn with media is refused. */
    retry?: boolean | null;
    /** The turn's ask and the tool calls that ran stay, and its final reply goes. */
    keep_ask?: boolean | null;
    /** The turn is refused unless its ask carries a summary. */
    require_carrier?: boolean | null;
    /** The undo is refused unless the session is at this revision. */
    expect_revision?: number | null;
    /** The undo is refused unless the session has this many turns. */
    expect_turns?: number | null;
    /** The undo is refused unless the turn's ask has these words. */
    expect_text?: string | null;
  };
  /** Starts the session as a copy of another, with its settings, prompts, title and owner. */
  fork: {
    /** Give your own to make sending it again safe. */
    id?: string | number | null;
    /** Whose list of sessions the event is about. If the event's session has another owner, it is refused. */
    owner?: string | number | null;
    /** Whose namespace the event is in. The API and the proxy set it from a tenant's token. Without it, it is the tenant named `default`. */
    tenant?: string | null;
    /** The W3C trace context of the span that sends the event. */
    traceparent?: string | null;
    /** The session's id, which the gateway chooses. */
    session: string | number;
    /** The session that this one continues. */
    parent?: string | number | null;
    /** Where a renamer finds the session's thread. */
    route?: {
      /** It is `discord`, `telegram`, or a name of your own. */
      platform: string | number;
      /** The thread or the topic to rename. */
      thread_id?: string | number | null;
      /** The Telegram chat that holds the topic. */
      chat_id?: string | number | null;
      /** The name that the thread began with, which may be replaced. */
      initial_name?: string | null;
    } | null;
    /** The session to copy. It becomes the `parent` by default. */
    source: string | number;
    /** The last message to copy, by our id or its `meta.id`. Default: all of them. */
    message_id?: string | number | null;
  };
  /** Fetches what a `ref` names: whole, by line range or by search. */
  original: {
    /** Give your own to make sending it again safe. */
    id?: string | number | null;
    /** Whose list of sessions the event is about. If the event's session has another owner, it is refused. */
    owner?: string | number | null;
    /** Whose namespace the event is in. The API and the proxy set it from a tenant's token. Without it, it is the tenant named `default`. */
    tenant?: string | null;
    /** The W3C trace context of the span that sends the event. */
    traceparent?: string | null;
    /** The session's id, which the gateway chooses. */
    session: string | number;
    /** The session that this one continues. */
    parent?: string | number | null;
    /** Where a renamer finds the session's thread. */
    route?: {
      /** It is `discord`, `telegram`, or a name of your own. */
      platform: string | number;
      /** The thread or the topic to rename. */
      thread_id?: string | number | null;
      /** The Telegram chat that holds the topic. */
      chat_id?: string | number | null;
      /** The name that the thread began with, which may be replaced. */
      initial_name?: string | null;
    } | null;
    /** A message, such as `m12`, or one of its results, such as `m12.1`. */
    ref: string | number;
    /** The first and the last line, counted from 1. */
    lines?: [number, number] | null;
    /** Only the lines that match this text are returned. */
    search?: string | null;
  };
  /** Reads the session and a page of its active messages. */
  get: {
    /** Give your own to make sending it again safe. */
    id?: string | number | null;
    /** Whose list of sessions the event is about. If the event's session has another owner, it is refused. */
    owner?: string | number | null;
    /** Whose namespace the event is in. The API and the proxy set it from a tenant's token. Without it, it is the tenant named `default`. */
    tenant?: string | null;
    /** The W3C trace context of the span that sends the event. */
    traceparent?: string | null;
    /** The session's id, which the gateway chooses. */
    session: string | number;
    /** The session that this one continues. */
    parent?: string | number | null;
    /** Where a renamer finds the session's thread. */
    route?: {
      /** It is `discord`, `telegram`, or a name of your own. */
      platform: string | number;
      /** The thread or the topic to rename. */
      thread_id?: string | number | null;
      /** The Telegram chat that holds the topic. */
      chat_id?: string | number | null;
      /** The name that the thread began with, which may be replaced. */
      initial_name?: string | null;
    } | null;
    /** The `next_cursor` of the previous page. */
    cursor?: string | number | null;
    /** The most entries that the page may have. */
    limit?: number | null;
    /** Pages go from the end to the start. Within one, messages keep their order. */
    backwards?: boolean | null;
    /** Messages before this user turn are left out. It is counted as in `rewind`. */
    turn?: number | null;
  };
  /** Reads a page of everything stored, with undone messages and provenance. */
  export: {
    /** Give your own to make sending it again safe. */
    id?: string | number | null;
    /** Whose list of sessions the event is about. If the event's session has another owner, it is refused. */
    owner?: string | number | null;
    /** Whose namespace the event is in. The API and the proxy set it from a tenant's token. Without it, it is the tenant named `default`. */
    tenant?: string | null;
    /** The W3C trace context of the span that sends the event. */
    traceparent?: string | null;
    /** The session's id, which the gateway chooses. */
    session: string | number;
    /** The session that this one continues. */
    parent?: string | number | null;
    /** Where a renamer finds the session's thread. */
    route?: {
      /** It is `discord`, `telegram`, or a name of your own. */
      platform: string | number;
      /** The thread or the topic to rename. */
      thread_id?: string | number | null;
      /** The Telegram chat that holds the topic. */
      chat_id?: string | number | null;
      /** The name that the thread began with, which may be replaced. */
      initial_name?: string | null;
    } | null;
    /** The `next_cursor` of the previous page. */
    cursor?: string | number | null;
    /** The most entries that the page may have. */
    limit?: number | null;
  };
  /** Reads a page of the session's updates. */
  updates: {
    /** Give your own to make sending it again safe. */
    id?: string | number | null;
    /** Whose list of sessions the event is about. If the event's session has another owner, it is refused. */
    owner?: string | number | null;
    /** Whose namespace the event is in. The API and the proxy set it from a tenant's token. Without it, it is the tenant named `default`. */
    tenant?: string | null;
    /** The W3C trace context of the span that sends the event. */
    traceparent?: string | null;
    /** The session's id, which the gateway chooses. */
    session: string | number;
    /** The session that this one continues. */
    parent?: string | number | null;
    /** Where a renamer finds the session's thread. */
    route?: {
      /** It is `discord`, `telegram`, or a name of your own. */
      platform: string | number;
      /** The thread or the topic to rename. */
      thread_id?: string | number | null;
      /** The Telegram chat that holds the topic. */
      chat_id?: string | number | null;
      /** The name that the thread began with, which may be replaced. */
      initial_name?: string | null;
    } | null;
    /** The page starts after the update with this `seq`. */
    after_seq?: number | null;
  };
  /** Lists the `owner`'s sessions, or all, latest activity first. Any lane takes it. */
  list: {
    /** Give your own to make sending it again safe. */
    id?: string | number | null;
    /** Whose list of sessions the event is about. If the event's session has another owner, it is refused. */
    owner?: string | number | null;
    /** Whose namespace the event is in. The API and the proxy set it from a tenant's token. Without it, it is the tenant named `default`. */
    tenant?: string | null;
    /** The W3C trace context of the span that sends the event. */
    traceparent?: string | null;
    /** The words that a title must hold. */
    search?: string | null;
    /** A word of `search` may be in the session's id or its owner's name instead. A session whose id is the whole search comes first. */
    search_ids?: boolean | null;
    /** Only sessions whose owner's name holds this text, in any letter case. An owner with exactly this name outranks the others. */
    owner_search?: string | null;
    /** The `next_cursor` of the previous page. */
    cursor?: string | null;
    /** The most entries that the page may have. */
    limit?: number | null;
  };
  /** Searches the active messages of one `session`, or of all the `owner`'s sessions. Compacted messages are searched too. Without a `session`, any lane takes it. */
  search: {
    /** Give your own to make sending it again safe. */
    id?: string | number | null;
    /** Whose list of sessions the event is about. If the event's session has another owner, it is refused. */
    owner?: string | number | null;
    /** Whose namespace the event is in. The API and the proxy set it from a tenant's token. Without it, it is the tenant named `default`. */
    tenant?: string | null;
    /** The W3C trace context of the span that sends the event. */
    traceparent?: string | null;
    /** The session to search. If `owner` is given too, it must be that owner's. */
    session?: string | number | null;
    /** The words to look for. It is plain text, in which nothing is an operator. */
    query: string;
    /** The most hits to return. The default is 10, and the cap is 100. */
    limit?: number | null;
    /** With no `session` or `owner`, it searches all of the tenant's sessions. It does not wait for them to be indexed: see `indexing` in the reply. */
    all_owners?: boolean | null;
    /** For operators: with `all_owners` and no `tenant`, it searches every tenant. */
    all_tenants?: boolean | null;
    /** Whether to search what the `session` recalls from, as `search_history` does. With `recall_from: owner`, that includes its owner's other sessions. */
    like_recall?: boolean | null;
  };
  /** Reports what the model calls cost and what offturn saved, from the usage in turns. It covers one `session`, one `owner`, one `tenant`, or with none of them the whole deployment. */
  costs: {
    /** Give your own to make sending it again safe. */
    id?: string | number | null;
    /** Whose list of sessions the event is about. If the event's session has another owner, it is refused. */
    owner?: string | number | null;
    /** Whose namespace the event is in. The API and the proxy set it from a tenant's token. Without it, it is the tenant named `default`. */
    tenant?: string | null;
    /** The W3C trace context of the span that sends the event. */
    traceparent?: string | null;
    /** The session to report on. */
    session?: string | number | null;
    /** Only the calls of this model count. */
    model?: string | number | null;
    /** Only calls from this time on count, in seconds since 1970. */
    since?: number | null;
    /** Only calls before this time count. */
    until?: number | null;
    /** The reply has `groups`, one for each of these. Days are UTC's. */
    by?: "tenant" | "owner" | "session" | "model" | "day" | null;
    /** Only this many of the dearest groups are given. Default: 100,000. */
    limit?: number | null;
  };
  /** Removes the text of some messages for good, with all that was made from it. Each keeps its place and its id, and reads `[erased]`. The session goes on. */
  erase: {
    /** Give your own to make sending it again safe. */
    id?: string | number | null;
    /** Whose list of sessions the event is about. If the event's session has another owner, it is refused. */
    owner?: string | number | null;
    /** Whose namespace the event is in. The API and the proxy set it from a tenant's token. Without it, it is the tenant named `default`. */
    tenant?: string | null;
    /** The W3C trace context of the span that sends the event. */
    traceparent?: string | null;
    /** The session's id, which the gateway chooses. */
    session: string | number;
    /** The session that this one continues. */
    parent?: string | number | null;
    /** Where a renamer finds the session's thread. */
    route?: {
      /** It is `discord`, `telegram`, or a name of your own. */
      platform: string | number;
      /** The thread or the topic to rename. */
      thread_id?: string | number | null;
      /** The Telegram chat that holds the topic. */
      chat_id?: string | number | null;
      /** The name that the thread began with, which may be replaced. */
      initial_name?: string | null;
    } | null;
    /** The messages, undone ones too, by our ids or their `meta.id`. */
    message_ids?: Array<string | number> | null;
    /** Erases every message with this `name` or `meta.author`. */
    author?: string | number | null;
  };
  /** Removes the session's text. */
  delete: {
    /** Give your own to make sending it again safe. */
    id?: string | number | null;
    /** Whose list of sessions the event is about. If the event's session has another owner, it is refused. */
    owner?: string | number | null;
    /** Whose namespace the event is in. The API and the proxy set it from a tenant's token. Without it, it is the tenant named `default`. */
    tenant?: string | null;
    /** The W3C trace context of the span that sends the event. */
    traceparent?: string | null;
    /** The session's id, which the gateway chooses. */
    session: string | number;
    /** The session that this one continues. */
    parent?: string | number | null;
    /** Where a renamer finds the session's thread. */
    route?: {
      /** It is `discord`, `telegram`, or a name of your own. */
      platform: string | number;
      /** The thread or the topic to rename. */
      thread_id?: string | number | null;
      /** The Telegram chat that holds the topic. */
      chat_id?: string | number | null;
      /** The name that the thread began with, which may be replaced. */
      initial_name?: string | null;
    } | null;
  };
  /** Deletes every session of an owner. It has no `session`, and any lane takes it. */
  delete_all: {
    /** Give your own to make sending it again safe. */
    id?: string | number | null;
    /** Whose sessions to delete. */
    owner: string | number;
    /** Whose namespace the event is in. The API and the proxy set it from a tenant's token. Without it, it is the tenant named `default`. */
    tenant?: string | null;
    /** The W3C trace context of the span that sends the event. */
    traceparent?: string | null;
  };
  /** Adds a tenant, or changes one. A field that is left out stays as it is. */
  tenant_set: {
    /** Give your own to make sending it again safe. */
    id?: string | number | null;
    /** Whose list of sessions the event is about. If the event's session has another owner, it is refused. */
    owner?: string | number | null;
    /** Whose namespace the event is in. The API and the proxy set it from a tenant's token. Without it, it is the tenant named `default`. */
    tenant?: string | null;
    /** The W3C trace context of the span that sends the event. */
    traceparent?: string | null;
    /** The tenant's name. */
    name: string;
    /** The tenant is added. The answer is `conflict` if it exists. */
    create?: boolean | null;
    /** The SHA-256 of its new token, in hex. A token is `offturn_tenant_` and at least 32 random characters. */
    token_hash?: string | null;
    /** With `token_hash`, the old token works for this much longer. */
    grace_seconds?: number | null;
    /** Its sessions' default settings to change. `null` returns one to the deployment's. */
    settings?: {
      /** Contexts are served in this provider's format. By default it is that of the session's messages. */
      format?: "openai" | "anthropic" | "responses" | null;
      /** The chat model's window holds this many tokens. Unless this is set, a `model` that offturn knows gives it. */
      context_window?: number | null;
      /** This many tokens are kept free for the answer. The default is 5% of the window, or the request's `max_tokens` where the provider counts that. */
      reserve_tokens?: number | null;
      /** A compaction starts when the context fills this share of the window. */
      threshold_fraction?: number | null;
      /** A compaction also starts above this many tokens. */
      trigger_tokens?: number | null;
      /** A compaction keeps this many messages, room allowing. By default their size decides. */
      keep_last?: number | null;
      /** Summaries come from `llm`, `digest` or the plug-in with this name. With no model, `llm` gives digests. */
      summariser?: string | null;
      /** This model writes summaries. */
      summary_model?: string | null;
      /** The summary model is sent this thinking type, or none for `default`. */
      summary_thinking?: "disabled" | "adaptive" | "between_tools" | "default" | null;
      /** One call to the summary model may take this many seconds. */
      summary_timeout?: number | null;
      /** A summary aims to stay within this many tokens. */
      summary_tokens?: number | null;
      /** The summary model reads at most this many tokens in one call. More is read in parts. */
      summary_input_tokens?: number | null;
      /** Old messages are dropped by this strategy instead of being summarised. */
      trim?: "keep_last" | "keep_first_and_last" | "max_tokens" | null;
      /** `keep_first_and_last` keeps this many opening messages, if they fit in a quarter of the room. */
      keep_first?: number | null;
      /** `max_tokens` trims the context to this size. The default is half the room. */
      trim_tokens?: number | null;
      /** Tool output is shrunk unless this is false. */
      shrink?: boolean | null;
      /** The output of these tools is never shrunk or set aside, and is cut only to fit the window. */
      exempt_tools?: Array<string> | null;
      /** Old media is left out to keep a context within this many bytes. The default is just below the provider's limit. */
      max_bytes?: number | null;
      /** Old images are left out to keep a context within this many. The default is the provider's limit. */
      max_images?: number | null;
      /** Stale tool output gives way to a note when that lowers the bill. This needs `retrieval`. */
      set_aside?: boolean | null;
      /** The provider's prompt cache lasts this long unused. Give 0 if it has none. By default the request and the `model` say, and an unknown cache never counts as expired. */
      cache_seconds?: number | null;
      /** A cached token costs this times the input price. Unless this is set, the `model` gives it. */
      cache_read_multiplier?: number | null;
      /** A token that is written to the cache costs this times the input price. Unless this is set, the `model` gives it. */
      cache_write_multiplier?: number | null;
      /** The chat model charges this much for a million input tokens. By default the `model` gives it. */
      input_price?: number | null;
      /** The chat model charges this much for a million output tokens. By default the `model` gives it. */
      output_price?: number | null;
      /** This says whether the model can fetch and search originals. By default the session's `tools` decide. */
      retrieval?: boolean | null;
      /** Compacted messages that bear on an ask are quoted beside it, unless this is false. */
      recall?: boolean | null;
      /** With `owner`, recall and `search_history` also read the owner's other sessions. The owner must have been given as `owner` or `X-Offturn-Owner`. */
      recall_from?: "session" | "owner" | null;
      /** At most this many tokens are recalled for one ask. By default the room decides. */
      recall_tokens?: number | null;
      /** The ask is repeated after shrunk output, unless this is false. */
      echo?: boolean | null;
      /** Elements with these tags are machine text when they come before an ask. */
      wrapper_tags?: Array<string> | null;
      /** A user message that starts with one of these is a machine's, and no ask. */
      machine_prefixes?: Array<string> | null;
      /** Whether sessions get automatic titles. */
      titling?: boolean | null;
      /** Whether a model improves the title that a rule derived. */
      title_upgrade?: boolean | null;
      /** Whether a model's title follows a chat that has moved to another subject for good. */
      retitle?: boolean | null;
      /** A `descriptive` title names the goal in 3 to 7 words, and a `task` title is a command of up to 4 words and 36 characters. */
      title_style?: "descriptive" | "task" | null;
      /** The provider's name for the model that writes titles. */
      title_model?: string | null;
      /** The thinking type that title calls send. With `default` they send none. */
      title_thinking?: "disabled" | "adaptive" | "between_tools" | "default" | null;
      /** How many seconds one call to the title model may take. */
      title_timeout?: number | null;
      /** The language of a model's titles, such as `German`. Unset, it is the user's. */
      title_language?: string | null;
      /** The model that the gateway runs now. Changing it cancels a pending upgrade, so that a local server does not reload a model that it has just evicted. */
      runtime?: string | null;
    };
    /** Its sessions are deleted this long after their last change. */
    retention_days?: number | null;
    /** What its titles and summaries may cost in a month, in dollars. */
    monthly_budget?: number | null;
    /** Its own provider for titles and summaries. */
    provider?: "anthropic" | "openai" | null;
    /** That provider's address, which holds no credentials. */
    base_url?: string | null;
    /** That provider's API key, as `offturn tenants` encrypts it. */
    sealed_key?: string | null;
    /** The fields to clear. */
    unset?: Array<"retention_days" | "monthly_budget" | "provider" | "base_url" | "sealed_key"> | null;
  };
  /** Lists the tenants, other than the default one. */
  tenant_list: {
    /** Give your own to make sending it again safe. */
    id?: string | number | null;
    /** Whose list of sessions the event is about. If the event's session has another owner, it is refused. */
    owner?: string | number | null;
    /** Whose namespace the event is in. The API and the proxy set it from a tenant's token. Without it, it is the tenant named `default`. */
    tenant?: string | null;
    /** The W3C trace context of the span that sends the event. */
    traceparent?: string | null;
  };
  /** Removes a tenant. Its token stops working, and a job deletes all of its data. */
  tenant_remove: {
    /** Give your own to make sending it again safe. */
    id?: string | number | null;
    /** Whose list of sessions the event is about. If the event's session has another owner, it is refused. */
    owner?: string | number | null;
    /** Whose namespace the event is in. The API and the proxy set it from a tenant's token. Without it, it is the tenant named `default`. */
    tenant?: string | null;
    /** The W3C trace context of the span that sends the event. */
    traceparent?: string | null;
    /** The tenant's name. */
    name: string;
  };
}

export interface Replies {
  turn: {
    /** It is true in every reply that is no error. */
    ok?: boolean;
    /** Whether an event with this id had been applied before, so that this one changed nothing. */
    repeat?: boolean;
    /** A number that rises whenever the messages or the system prompt change. */
    revision: number;
    /** The ids of the new messages. */
    message_ids: Array<string>;
  };
  sync: {
    /** It is true in every reply that is no error. */
    ok?: boolean;
    /** Whether an event with this id had been applied before, so that this one changed nothing. */
    repeat?: boolean;
    /** A number that rises whenever the messages or the system prompt change. */
    revision: number;
    /** How many of the session's messages stayed. */
    kept: number;
    /** How many were undone because the history no longer has them. */
    undone: number;
    /** How many were new. */
    added: number;
    /** Send it as `after` to leave this history out of a later sync. It is null for an empty one. */
    history_id: string | null;
    /** With `want_context`, the reply to a `context` event. The reply to a repeat has none. */
    context?: {
      /** It is true in every reply that is no error. */
      ok?: boolean;
      /** Whether an event with this id had been applied before, so that this one changed nothing. */
      repeat?: boolean;
      /** The messages to send to the model. */
      messages: Array<Record<string, unknown>>;
      /** The system prompt, in a format that has a field for it. Otherwise it is null. */
      system: string | Array<Record<string, unknown>> | null;
      /** The provider's format that the messages are in. */
      format: string;
      /** An estimate of the context's size, with the system prompt and the declared tools. */
      tokens: number;
      /** Send it with the reply's `usage` in the next turn, to say what the model was given. */
      context_id: string;
      /** The number of its epoch. Within one, each context begins with the one before. */
      epoch: number;
      /** Why the epoch began: `first`, `compaction`, `set_aside`, `media`, `truncated`, `restored`, `rewind`, `system`, `tools`, `format`, `settings`, `speakers` when a second person has spoken, or `repair` when a late message changed how earlier ones are paired. */
      epoch_reason?: string | null;
      /** The session's revision that the context was built from. */
      revision: number;
      /** Whether the open tool loop's thinking blocks had to go. */
      thinking_dropped?: boolean;
      /** A sentence for each kind of thing in the history that this format could not hold. */
      unconverted?: Array<string>;
      /** The indexes in `messages` of those that offturn wrote or changed. The rest are as sent. */
      changed?: Array<number>;
      /** Send this as `holds` in the next `context` event, to get only what is new. */
      fingerprint?: string | null;
      /** If above 0, the context is the one that the caller `holds`, which has this many messages, followed by `messages`. Its `system` is unchanged, and is not sent again. */
      omitted?: number;
      /** With `reuse`, pairs of indexes: one of an empty object in `messages`, and one of the message in the held context that takes its place. */
      reused?: Array<Array<number>>;
    } | null;
    /** Why there is no `context`, such as `cannot_fit`. The messages are stored all the same. */
    context_error?: {
      /** A fixed word for the kind of error, for a program to act on. */
      code: string;
      /** A sentence about the cause, for a person to read. */
      message: string;
    } | null;
  };
  edit: {
    /** It is true in every reply that is no error. */
    ok?: boolean;
    /** Whether an event with this id had been applied before, so that this one changed nothing. */
    repeat?: boolean;
    /** A number that rises whenever the messages or the system prompt change. */
    revision: number;
    /** The ids of the new messages. */
    message_ids: Array<string>;
  };
  configure: {
    /** It is true in every reply that is no error. */
    ok?: boolean;
    /** Whether an event with this id had been applied before, so that this one changed nothing. */
    repeat?: boolean;
    /** Every setting as it now applies to the session. */
    settings: Record<string, unknown>;
  };
  rename: {
    /** It is true in every reply that is no error. */
    ok?: boolean;
    /** Whether an event with this id had been applied before, so that this one changed nothing. */
    repeat?: boolean;
    /** The title, or null if there is none. */
    title: string | null;
  };
  suggest_title: {
    /** It is true in every reply that is no error. */
    ok?: boolean;
    /** Whether an event with this id had been applied before, so that this one changed nothing. */
    repeat?: boolean;
    /** The title, or null if there is none. */
    title: string | null;
  };
  context: {
    /** It is true in every reply that is no error. */
    ok?: boolean;
    /** Whether an event with this id had been applied before, so that this one changed nothing. */
    repeat?: boolean;
    /** The messages to send to the model. */
    messages: Array<Record<string, unknown>>;
    /** The system prompt, in a format that has a field for it. Otherwise it is null. */
    system: string | Array<Record<string, unknown>> | null;
    /** The provider's format that the messages are in. */
    format: string;
    /** An estimate of the context's size, with the system prompt and the declared tools. */
    tokens: number;
    /** Send it with the reply's `usage` in the next turn, to say what the model was given. */
    context_id: string;
    /** The number of its epoch. Within one, each context begins with the one before. */
    epoch: number;
    /** Why the epoch began: `first`, `compaction`, `set_aside`, `media`, `truncated`, `restored`, `rewind`, `system`, `tools`, `format`, `settings`, `speakers` when a second person has spoken, or `repair` when a late message changed how earlier ones are paired. */
    epoch_reason?: string | null;
    /** The session's revision that the context was built from. */
    revision: number;
    /** Whether the open tool loop's thinking blocks had to go. */
    thinking_dropped?: boolean;
    /** A sentence for each kind of thing in the history that this format could not hold. */
    unconverted?: Array<string>;
    /** The indexes in `messages` of those that offturn wrote or changed. The rest are as sent. */
    changed?: Array<number>;
    /** Send this as `holds` in the next `context` event, to get only what is new. */
    fingerprint?: string | null;
    /** If above 0, the context is the one that the caller `holds`, which has this many messages, followed by `messages`. Its `system` is unchanged, and is not sent again. */
    omitted?: number;
    /** With `reuse`, pairs of indexes: one of an empty object in `messages`, and one of the message in the held context that takes its place. */
    reused?: Array<Array<number>>;
  };
  inspect: {
    /** It is true in every reply that is no error. */
    ok?: boolean;
    /** Whether an event with this id had been applied before, so that this one changed nothing. */
    repeat?: boolean;
    /** The messages that the model would get next. */
    messages: Array<Record<string, unknown>>;
    /** The system prompt, in a format that has a field for it. Otherwise it is null. */
    system: string | Array<Record<string, unknown>> | null;
    /** The provider's format that the messages are in. */
    format: string;
    /** An estimate of the context's size, with the system prompt and the declared tools. */
    tokens: number;
    /** Where those messages differ from the transcript. */
    marks: Array<{
      /** The message's place in `messages`, from 0. */
      index: number;
      /** It is `shrunk` for any smaller form of a result, or `echo`, `recall` or `summary`. */
      kind: string;
      /** The result or the recalled message, by the name that `original` takes. */
      ref?: string | null;
      /** The result's size as it was sent. */
      tokens_before?: number | null;
      /** Its size as it is served. */
      tokens_after?: number | null;
    }>;
    /** The latest 100 compactions, oldest first. `export` has them all. */
    compactions: Array<{
      /** `digest`, `llm`, `trim` or another summariser's name; null if there was nothing to cut. */
      source: string | null;
      /** The messages that it took out, beyond those of the compaction that it builds on. */
      source_ids: Array<string>;
      /** The context's size before it. */
      tokens_before: number;
      /** The context's size after it. */
      tokens_after: number;
      /** A sentence that says why it happened. */
      reason: string;
      /** Its name within the session, such as `c3`. */
      id?: string | null;
      /** The `id` of the compaction that it builds on. */
      previous?: string | null;
      /** The model that wrote the summary, if one did. */
      model?: string | null;
      /** How many calls to that model it took. */
      model_calls?: number;
      /** How many tokens those calls read. */
      input_tokens?: number;
      /** How many tokens those calls wrote. */
      output_tokens?: number;
      /** When it was made, in seconds since 1970. */
      created_at?: number | null;
      /** The text that stands in for the messages, or null for a trim. */
      summary: string | null;
      /** Whether it is the newest compaction that still applies. */
      active: boolean;
    }>;
    /** The latest 500 contexts that were served, oldest first. */
    served: Array<{
      /** Its place among the session's contexts, from 1. */
      number?: number;
      /** The id that the context was served with. */
      context_id: string;
      /** The number of its epoch. Within one, each context begins with the one before. */
      epoch: number;
      /** Why that epoch began, as in the reply to `context`. */
      epoch_reason?: string | null;
      /** The context's size. */
      tokens: number;
      /** The whole transcript's size. */
      raw_tokens: number;
    }>;
    /** For each of `messages`, the newest stored message in it. It is null for offturn's own. */
    message_ids?: Array<string | null>;
    /** The messages up to the one with this id are compacted, except for `kept_ids`. */
    compacted_upto?: string | null;
    /** The messages that a compaction covers, and that the model still gets. */
    kept_ids?: Array<string>;
    /** All else that the model does not get as it was sent. */
    losses?: Array<{
      /** The message or the result, by the name that `original` takes. */
      ref: string;
      /** A result is `shrunk`, `truncated` or `set_aside`. A result or a message is `dropped`. A message loses `arguments`, `media` or `reasoning`, or has something that stays `unconverted`. */
      kind: string;
      /** A sentence that says what was lost, and why. */
      reason: string;
      /** A smaller result's size as it was sent. */
      tokens_before?: number | null;
      /** Its size as it is served. */
      tokens_after?: number | null;
    }>;
    /** With `allow_unfit`, the error that `context` would give. */
    refusal?: {
      /** A fixed word for the kind of error, for a program to act on. */
      code: string;
      /** A sentence about the cause, for a person to read. */
      message: string;
    } | null;
    /** With `message_id`, the id that the answer's context was served with. */
    context_id?: string | null;
    /** False if that context could not be rebuilt byte for byte, as after a new system prompt. */
    exact?: boolean;
  };
  compact: {
    /** `digest`, `llm`, `trim` or another summariser's name; null if there was nothing to cut. */
    source: string | null;
    /** The messages that it took out, beyond those of the compaction that it builds on. */
    source_ids: Array<string>;
    /** The context's size before it. */
    tokens_before: number;
    /** The context's size after it. */
    tokens_after: number;
    /** A sentence that says why it happened. */
    reason: string;
    /** Its name within the session, such as `c3`. */
    id?: string | null;
    /** The `id` of the compaction that it builds on. */
    previous?: string | null;
    /** The model that wrote the summary, if one did. */
    model?: string | null;
    /** How many calls to that model it took. */
    model_calls?: number;
    /** How many tokens those calls read. */
    input_tokens?: number;
    /** How many tokens those calls wrote. */
    output_tokens?: number;
    /** When it was made, in seconds since 1970. */
    created_at?: number | null;
    /** It is true in every reply that is no error. */
    ok?: boolean;
    /** Whether an event with this id had been applied before, so that this one changed nothing. */
    repeat?: boolean;
  };
  rewind: {
    /** It is true in every reply that is no error. */
    ok?: boolean;
    /** Whether an event with this id had been applied before, so that this one changed nothing. */
    repeat?: boolean;
    /** The text of the turn's ask, for an input box. */
    text: string;
    /** The ask as it was sent. Several asks give their strings joined, or all their blocks. */
    content: unknown;
    /** How many user turns were undone whole. */
    turns_undone: number;
    /** How many messages were undone. */
    messages_undone: number;
    /** The ids of the messages that remain. */
    message_ids: Array<string>;
    /** A number that rises whenever the messages or the system prompt change. */
    revision: number;
  };
  fork: {
    /** It is true in every reply that is no error. */
    ok?: boolean;
    /** Whether an event with this id had been applied before, so that this one changed nothing. */
    repeat?: boolean;
    /** The new session's revision. */
    revision: number;
    /** The ids of the copied messages in the new session. */
    message_ids: Array<string>;
  };
  original: {
    /** It is true in every reply that is no error. */
    ok?: boolean;
    /** Whether an event with this id had been applied before, so that this one changed nothing. */
    repeat?: boolean;
    /** The content as it was sent, or the lines that were asked for. */
    content: string | Array<Record<string, unknown>> | null;
  };
  get: {
    /** The session's id. */
    session: string;
    /** Whose list the session is in. */
    owner: string | null;
    /** The session that it continues or was forked from. */
    parent: string | null;
    /** Where a renamer finds its thread. */
    route: Record<string, unknown> | null;
    /** The title, or null if there is none yet. */
    title: string | null;
    /** Who made the title: `derived`, `llm` or `user`. */
    title_source: string | null;
    /** It is `platform` if a person set the name there. */
    title_origin: string | null;
    /** A number that rises whenever the messages or the system prompt change. */
    revision: number;
    /** The number of its latest update. */
    seq: number;
    /** How many user turns it has. */
    turns: number;
    /** When it began, in seconds since 1970. */
    created_at: number;
    /** When it last changed, in seconds since 1970. */
    updated_at: number;
    /** What a renamer last sent with `note_rename`. */
    rename_note?: string | null;
    /** Whether the proxy or a transport made the session. */
    proxied?: boolean;
    /** It is true in every reply that is no error. */
    ok?: boolean;
    /** Whether an event with this id had been applied before, so that this one changed nothing. */
    repeat?: boolean;
    /** The system prompt. */
    system: string | Array<Record<string, unknown>> | null;
    /** A page of the active messages, as they were sent. */
    messages: Array<Record<string, unknown>>;
    /** The id of each of those messages. */
    message_ids: Array<string>;
    /** Send it as `cursor` for the next page. It is null on the last one. */
    next_cursor: string | null;
    /** How many of the session's jobs are unfinished. */
    pending: number;
    /** What offturn spent and saved on the session. */
    usage: {
      /** How many calls offturn made to its own model. */
      model_calls: number;
      /** How many tokens those calls read. */
      input_tokens: number;
      /** How many tokens those calls wrote. */
      output_tokens: number;
      /** The same estimate as in the reply to `costs`. */
      tokens_saved: number;
      /** The total over every session that descends from the root of the `parent` chain. */
      root: {
        /** How many calls offturn made to its own model. */
        model_calls: number;
        /** How many tokens those calls read. */
        input_tokens: number;
        /** How many tokens those calls wrote. */
        output_tokens: number;
        /** The same estimate as in the reply to `costs`. */
        tokens_saved: number;
        /** The first session of the `parent` chain. */
        session: string;
      };
    };
    /** The session's own overrides. */
    settings?: Record<string, unknown>;
    /** How many contexts it has been served. */
    contexts_served?: number;
  };
  export: {
    /** The session's id. */
    session: string;
    /** Whose list the session is in. */
    owner: string | null;
    /** The session that it continues or was forked from. */
    parent: string | null;
    /** Where a renamer finds its thread. */
    route: Record<string, unknown> | null;
    /** The title, or null if there is none yet. */
    title: string | null;
    /** Who made the title: `derived`, `llm` or `user`. */
    title_source: string | null;
    /** It is `platform` if a person set the name there. */
    title_origin: string | null;
    /** A number that rises whenever the messages or the system prompt change. */
    revision: number;
    /** The number of its latest update. */
    seq: number;
    /** How many user turns it has. */
    turns: number;
    /** When it began, in seconds since 1970. */
    created_at: number;
    /** When it last changed, in seconds since 1970. */
    updated_at: number;
    /** What a renamer last sent with `note_rename`. */
    rename_note?: string | null;
    /** Whether the proxy or a transport made the session. */
    proxied?: boolean;
    /** It is true in every reply that is no error. */
    ok?: boolean;
    /** Whether an event with this id had been applied before, so that this one changed nothing. */
    repeat?: boolean;
    /** The system prompt. */
    system: string | Array<Record<string, unknown>> | null;
    /** A page of the active messages, as they were sent. */
    messages: Array<Record<string, unknown>>;
    /** The id of each of those messages. */
    message_ids: Array<string>;
    /** Send it as `cursor` for the next page. It is null on the last one. */
    next_cursor: string | null;
    /** How many of the session's jobs are unfinished. */
    pending: number;
    /** What offturn spent and saved on the session. */
    usage: {
      /** How many calls offturn made to its own model. */
      model_calls: number;
      /** How many tokens those calls read. */
      input_tokens: number;
      /** How many tokens those calls wrote. */
      output_tokens: number;
      /** The same estimate as in the reply to `costs`. */
      tokens_saved: number;
      /** The total over every session that descends from the root of the `parent` chain. */
      root: {
        /** How many calls offturn made to its own model. */
        model_calls: number;
        /** How many tokens those calls read. */
        input_tokens: number;
        /** How many tokens those calls wrote. */
        output_tokens: number;
        /** The same estimate as in the reply to `costs`. */
        tokens_saved: number;
        /** The first session of the `parent` chain. */
        session: string;
      };
    };
    /** The session's own overrides. */
    settings?: Record<string, unknown>;
    /** How many contexts it has been served. */
    contexts_served?: number;
    /** The deployment's settings, which apply where the session has none of its own. */
    defaults: Record<string, unknown>;
    /** Messages that a rewind, a sync or an edit undid, each as `{"id", "message"}`. */
    undone: Array<Record<string, unknown>>;
    /** The compactions that end within this page's messages. */
    compactions: Array<{
      /** `digest`, `llm`, `trim` or another summariser's name; null if there was nothing to cut. */
      source: string | null;
      /** The messages that it took out, beyond those of the compaction that it builds on. */
      source_ids: Array<string>;
      /** The context's size before it. */
      tokens_before: number;
      /** The context's size after it. */
      tokens_after: number;
      /** A sentence that says why it happened. */
      reason: string;
      /** Its name within the session, such as `c3`. */
      id?: string | null;
      /** The `id` of the compaction that it builds on. */
      previous?: string | null;
      /** The model that wrote the summary, if one did. */
      model?: string | null;
      /** How many calls to that model it took. */
      model_calls?: number;
      /** How many tokens those calls read. */
      input_tokens?: number;
      /** How many tokens those calls wrote. */
      output_tokens?: number;
      /** When it was made, in seconds since 1970. */
      created_at?: number | null;
      /** The text that stands in for the messages, or null for a trim. */
      summary: string | null;
      /** Whether it is the newest compaction that still applies. */
      active: boolean;
    }>;
  };
  updates: {
    /** It is true in every reply that is no error. */
    ok?: boolean;
    /** Whether an event with this id had been applied before, so that this one changed nothing. */
    repeat?: boolean;
    /** The updates, oldest first. */
    updates: Array<Record<string, unknown>>;
    /** The `seq` of the session's latest update. Ask again while the page ends before it. */
    seq: number;
  };
  list: {
    /** It is true in every reply that is no error. */
    ok?: boolean;
    /** Whether an event with this id had been applied before, so that this one changed nothing. */
    repeat?: boolean;
    /** The sessions, latest activity first. */
    sessions: Array<{
      /** The session's id. */
      session: string;
      /** Whose list the session is in. */
      owner: string | null;
      /** The session that it continues or was forked from. */
      parent: string | null;
      /** Where a renamer finds its thread. */
      route: Record<string, unknown> | null;
      /** The title, or null if there is none yet. */
      title: string | null;
      /** Who made the title: `derived`, `llm` or `user`. */
      title_source: string | null;
      /** It is `platform` if a person set the name there. */
      title_origin: string | null;
      /** A number that rises whenever the messages or the system prompt change. */
      revision: number;
      /** The number of its latest update. */
      seq: number;
      /** How many user turns it has. */
      turns: number;
      /** When it began, in seconds since 1970. */
      created_at: number;
      /** When it last changed, in seconds since 1970. */
      updated_at: number;
      /** What a renamer last sent with `note_rename`. */
      rename_note?: string | null;
      /** Whether the proxy or a transport made the session. */
      proxied?: boolean;
    }>;
    /** With `owner_search`, up to 20 of the owners that match. */
    owners?: Array<string>;
    /** Send it as `cursor` for the next page. It is null on the last one. */
    next_cursor: string | null;
  };
  search: {
    /** It is true in every reply that is no error. */
    ok?: boolean;
    /** Whether an event with this id had been applied before, so that this one changed nothing. */
    repeat?: boolean;
    /** The matches, with the best first. */
    hits: Array<{
      /** The session that holds it. */
      session: string;
      /** The name by which `original` fetches all of it. */
      ref: string;
      /** Its role, such as `user` or `assistant`. A tool result has `tool` in every format. */
      role: string;
      /** When it was sent, in seconds since 1970. This is null if it was stored without a time. */
      at: number | null;
      /** Its text. A long one gives its best passage, with `…` where text is left out. */
      text: string;
      /** Who wrote it: the message's `name` or `meta.author`, or both with a comma between. */
      speaker?: string | null;
      /** The title of its session. */
      title?: string | null;
      /** The tenant of its session. This is null for the default tenant. */
      tenant?: string | null;
    }>;
    /** Whether some of the sessions searched are not indexed yet, so that hits may be missing. */
    indexing?: boolean;
  };
  /** What the model calls cost, and what offturn saved. */
  costs: {
    /** How many calls of the chat model were billed, with the proxy's follow-ups after a fetch. */
    calls: number;
    /** How many of them sent the whole history. Their saving is what offturn would have saved. */
    shadow_calls: number;
    /** How many of them had a price, from their `model` or from `input_price`. */
    priced_calls: number;
    /** How many had none. `cost` and `saving` leave these out. */
    unpriced_calls?: number;
    /** The input that the provider neither read from its cache nor wrote to it. */
    input_tokens: number;
    /** The input that the provider read from its cache. */
    cache_read_tokens: number;
    /** The input that the provider wrote to its cache. */
    cache_write_tokens: number;
    /** The tokens that the chat model wrote. */
    output_tokens: number;
    /** What the priced calls cost, or null if there were none. */
    cost: number | null;
    /** How many calls offturn made to its own models, for titles and summaries. */
    own_calls: number;
    /** How many of those had no price. `own_cost` and `saving` leave them out. */
    own_unpriced_calls?: number;
    /** The tokens that those models read. */
    own_input_tokens: number;
    /** The tokens that those models wrote. */
    own_output_tokens: number;
    /** What the priced ones cost, or null if there were none. */
    own_cost: number | null;
    /** An estimate of how many more input tokens the whole histories would have taken. */
    tokens_saved: number;
    /** An estimate of the share of the input bill that was saved, allowing for the cache. It needs no prices, and leaves out offturn's own calls. */
    input_share_saved: number | null;
    /** An estimate of the money saved, less `own_cost`, or null if no call had a price. It is negative if offturn raised the bill. */
    saving: number | null;
    /** It is true in every reply that is no error. */
    ok?: boolean;
    /** Whether an event with this id had been applied before, so that this one changed nothing. */
    repeat?: boolean;
    /** With `by`, the same sums for each group: days in order, and other groups dearest first. */
    groups?: Array<{
      /** How many calls of the chat model were billed, with the proxy's follow-ups after a fetch. */
      calls: number;
      /** How many of them sent the whole history. Their saving is what offturn would have saved. */
      shadow_calls: number;
      /** How many of them had a price, from their `model` or from `input_price`. */
      priced_calls: number;
      /** How many had none. `cost` and `saving` leave these out. */
      unpriced_calls?: number;
      /** The input that the provider neither read from its cache nor wrote to it. */
      input_tokens: number;
      /** The input that the provider read from its cache. */
      cache_read_tokens: number;
      /** The input that the provider wrote to its cache. */
      cache_write_tokens: number;
      /** The tokens that the chat model wrote. */
      output_tokens: number;
      /** What the priced calls cost, or null if there were none. */
      cost: number | null;
      /** How many calls offturn made to its own models, for titles and summaries. */
      own_calls: number;
      /** How many of those had no price. `own_cost` and `saving` leave them out. */
      own_unpriced_calls?: number;
      /** The tokens that those models read. */
      own_input_tokens: number;
      /** The tokens that those models wrote. */
      own_output_tokens: number;
      /** What the priced ones cost, or null if there were none. */
      own_cost: number | null;
      /** An estimate of how many more input tokens the whole histories would have taken. */
      tokens_saved: number;
      /** An estimate of the share of the input bill that was saved, allowing for the cache. It needs no prices, and leaves out offturn's own calls. */
      input_share_saved: number | null;
      /** An estimate of the money saved, less `own_cost`, or null if no call had a price. It is negative if offturn raised the bill. */
      saving: number | null;
      /** The tenant, owner, session or model, or the day as `2026-12-31`. It is null for the calls that never had that name, and for those whose name was deleted. */
      key: string | null;
      /** For an owner or a session, its tenant, unless that is the default one. */
      tenant?: string | null;
      /** For a session, its title. */
      title?: string | null;
    }>;
    /** Whether groups beyond `limit` were left out. The totals include them. */
    more?: boolean;
  };
  erase: {
    /** It is true in every reply that is no error. */
    ok?: boolean;
    /** Whether an event with this id had been applied before, so that this one changed nothing. */
    repeat?: boolean;
    /** How many of the session's messages were chosen, undone ones included. */
    erased: number;
    /** A number that rises whenever the messages or the system prompt change. */
    revision: number;
  };
  delete: {
    /** It is true in every reply that is no error. */
    ok?: boolean;
    /** Whether an event with this id had been applied before, so that this one changed nothing. */
    repeat?: boolean;
  };
  delete_all: {
    /** It is true in every reply that is no error. */
    ok?: boolean;
    /** Whether an event with this id had been applied before, so that this one changed nothing. */
    repeat?: boolean;
    /** How many sessions were deleted. */
    deleted: number;
    /** One event deletes up to 1,000 sessions. If this is true, send another, with a new id. */
    more: boolean;
  };
  tenant_set: {
    /** It is true in every reply that is no error. */
    ok?: boolean;
    /** Whether an event with this id had been applied before, so that this one changed nothing. */
    repeat?: boolean;
  };
  tenant_list: {
    /** It is true in every reply that is no error. */
    ok?: boolean;
    /** Whether an event with this id had been applied before, so that this one changed nothing. */
    repeat?: boolean;
    /** The tenants, in order of their names. */
    tenants: Array<{
      /** The tenant's name. */
      name: string;
      /** When it was added, in seconds since 1970. */
      created_at: number;
      /** Its sessions' default settings, where they are not the deployment's. */
      settings: Record<string, unknown>;
      /** How long its idle sessions are kept, or null for as long as the deployment's. */
      retention_days: number | null;
      /** What its titles and summaries may cost in a month, in dollars, or null for no limit. */
      monthly_budget: number | null;
      /** What they have cost in this month, by UTC. */
      spent: number;
      /** Its own provider for them, or null for the deployment's. */
      provider: string | null;
      /** That provider's address. */
      base_url: string | null;
      /** Whether it has an API key for that provider. */
      has_key: boolean;
      /** Whether it has been removed, and its data is still being deleted. */
      removing: boolean;
    }>;
    /** The key that providers' keys are sealed to, or null if workers have no secret key. */
    public_key: string | null;
  };
  tenant_remove: {
    /** It is true in every reply that is no error. */
    ok?: boolean;
    /** Whether an event with this id had been applied before, so that this one changed nothing. */
    repeat?: boolean;
  };
}

export interface Updates {
  /** The title was set or cleared. It is sent again when the session's route changes. */
  title: {
    type: "title";
    /** The session that it is about. */
    session: string;
    /** Its number within the session, from 1. Updates can repeat or come late, so go by this. */
    seq: number;
    /** Where a renamer finds the session's thread, if it has one. */
    route?: Record<string, unknown> | null;
    /** The new title, or null if it was cleared. */
    title: string | null;
    /** Who made the title: `derived`, `llm` or `user`. It is null if the title was cleared. */
    source: string | null;
    /** It is `platform` if a person set the name there. */
    origin?: string | null;
  };
  /** A model began or finished work on the title. */
  "title.pending": {
    type: "title.pending";
    /** The session that it is about. */
    session: string;
    /** Its number within the session, from 1. Updates can repeat or come late, so go by this. */
    seq: number;
    /** Where a renamer finds the session's thread, if it has one. */
    route?: Record<string, unknown> | null;
    /** Whether it is still at work, for showing a spinner. */
    pending: boolean;
  };
  /** A `suggest_title` event has its answer. */
  "title.suggested": {
    type: "title.suggested";
    /** The session that it is about. */
    session: string;
    /** Its number within the session, from 1. Updates can repeat or come late, so go by this. */
    seq: number;
    /** Where a renamer finds the session's thread, if it has one. */
    route?: Record<string, unknown> | null;
    /** The suggestion, or null if there is nothing to title yet. */
    title: string | null;
    /** The id of the event that asked for it. */
    cause: string;
  };
  /** A tool result was rewritten in fewer tokens. */
  shrunk: {
    type: "shrunk";
    /** The session that it is about. */
    session: string;
    /** Its number within the session, from 1. Updates can repeat or come late, so go by this. */
    seq: number;
    /** Where a renamer finds the session's thread, if it has one. */
    route?: Record<string, unknown> | null;
    /** The name by which `original` fetches the whole result. */
    ref: string;
    /** The result's size as it was sent. */
    tokens_before: number;
    /** Its size as it is served. */
    tokens_after: number;
    /** Whether a reminder of the ask follows it. */
    echo: boolean;
  };
  /** The older messages of the context were replaced by a summary, or trimmed. */
  compacted: {
    type: "compacted";
    /** The session that it is about. */
    session: string;
    /** Its number within the session, from 1. Updates can repeat or come late, so go by this. */
    seq: number;
    /** Where a renamer finds the session's thread, if it has one. */
    route?: Record<string, unknown> | null;
    /** What made it: `digest`, `llm`, `trim`, or the name of another summariser. */
    source: string;
    /** The messages that it took out, beyond those of the compaction that it builds on. */
    source_ids: Array<string>;
    /** The context's size before it. */
    tokens_before: number;
    /** The context's size after it. */
    tokens_after: number;
    /** A sentence that says why it happened. */
    reason: string;
  };
  /** The end of the transcript was undone. */
  rewound: {
    type: "rewound";
    /** The session that it is about. */
    session: string;
    /** Its number within the session, from 1. Updates can repeat or come late, so go by this. */
    seq: number;
    /** Where a renamer finds the session's thread, if it has one. */
    route?: Record<string, unknown> | null;
    /** How many user turns were undone whole. */
    turns_undone: number;
    /** The session's revision afterwards. */
    revision: number;
  };
  /** An attempt at a background job failed. */
  failed: {
    type: "failed";
    /** The session that it is about. */
    session: string;
    /** Its number within the session, from 1. Updates can repeat or come late, so go by this. */
    seq: number;
    /** Where a renamer finds the session's thread, if it has one. */
    route?: Record<string, unknown> | null;
    /** The kind of job. */
    job: string;
    /** The cause, such as a provider's error or a missed deadline. */
    error: {
      /** A fixed word for the kind of error, for a program to act on. */
      code: string;
      /** A sentence about the cause, for a person to read. */
      message: string;
    };
    /** Whether another attempt follows by itself. */
    will_retry: boolean;
  };
  /** An event was refused. None is sent for a well-formed read that got the error as its reply. */
  rejected: {
    type: "rejected";
    /** The session that it is about. */
    session: string;
    /** Its number within the session, from 1. Updates can repeat or come late, so go by this. */
    seq: number;
    /** Where a renamer finds the session's thread, if it has one. */
    route?: Record<string, unknown> | null;
    /** The id of that event, or null if it had none that could be read. */
    cause: string | null;
    /** Why it was refused. */
    error: {
      /** A fixed word for the kind of error, for a program to act on. */
      code: string;
      /** A sentence about the cause, for a person to read. */
      message: string;
    };
  };
  /** The session was deleted. */
  deleted: {
    type: "deleted";
    /** The session that it is about. */
    session: string;
    /** Its number within the session, from 1. Updates can repeat or come late, so go by this. */
    seq: number;
    /** Where a renamer finds the session's thread, if it has one. */
    route?: Record<string, unknown> | null;
  };
  /** Some of the session's messages were erased. Drop any copy of them that you hold. */
  "messages.erased": {
    type: "messages.erased";
    /** The session that it is about. */
    session: string;
    /** Its number within the session, from 1. Updates can repeat or come late, so go by this. */
    seq: number;
    /** Where a renamer finds the session's thread, if it has one. */
    route?: Record<string, unknown> | null;
    /** The session's revision afterwards. */
    revision: number;
  };
  /** Stands where an update was before a delete or an erasure, so that `seq` has no gap. */
  erased: {
    type: "erased";
    /** The session that it is about. */
    session: string;
    /** Its number within the session, from 1. Updates can repeat or come late, so go by this. */
    seq: number;
    /** Where a renamer finds the session's thread, if it has one. */
    route?: Record<string, unknown> | null;
  };
}
