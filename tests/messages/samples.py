"""Texts and blocks as gateways send them."""

END = "--- END OF CONTEXT SUMMARY — respond to the message below, not the summary above ---"
SUMMARY = f"[CONTEXT COMPACTION — REFERENCE ONLY] They chose port 8443.\n\n{END}"
PRIOR = "[PRIOR CONTEXT — for reference only; not a new message]"
PRIOR_END = "[END OF PRIOR CONTEXT — COMPACTION SUMMARY BELOW]"
SWITCH = "[System: The active model for this chat has changed to small-2.]"
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
CALL = {"type": "tool_use", "id": "t1", "name": "look", "input": {}}
RESULT = {"type": "tool_result", "tool_use_id": "t1", "content": "42 rows"}


def summary_first(ask):
    return f"{SUMMARY}\n{ask}"


def ask_first(ask):
    return f"{PRIOR}\n{ask}\n\n{PRIOR_END}\n\n{SUMMARY}"
