"""A chat in the terminal, with /undo [N], /retry and /title [TEXT].

Start `offturn serve`, set ANTHROPIC_API_KEY, and run: python examples/terminal_chat.py [SESSION]
"""

import sys
import uuid
from contextlib import suppress

import anthropic

import offturn
from offturn.errors import NothingToUndo

MODEL = "claude-haiku-5-5"

client, model = offturn.Client(), anthropic.Anthropic()
session = sys.argv[1] if len(sys.argv) > 1 else uuid.uuid4().hex
tools = offturn.retrieval_tools("anthropic")


def answer() -> None:
    while True:
        context = client.context(session, format="anthropic", model=MODEL)
        response = model.messages.create(
            model=MODEL,
            max_tokens=4096,
            tools=tools,
            **context.for_anthropic(cache=True),
        )
        client.publish(session, response, usage=response.usage, context_id=context.context_id)
        calls = [block for block in response.content if block.type == "tool_use"]
        if not calls:
            print("".join(block.text for block in response.content if block.type == "text"))
            return
        results = [client.retrieve(session, call) for call in calls]
        client.publish(session, {"role": "user", "content": results})


def handle(line: str) -> None:
    match line.split(maxsplit=1):
        case ["/undo"]:
            print("Undid:", client.rewind(session).text)
        case ["/undo", count] if count.isdecimal() and int(count):
            print("Undid:", client.rewind(session, turn=-int(count)).text)
        case ["/retry"]:
            with suppress(NothingToUndo):  # The last call may have failed before any reply.
                client.rewind(session, keep_ask=True)
            answer()
        case ["/title"]:
            print("Title:", client.get(session, limit=1).title)
        case ["/title", title]:
            print("Title:", client.rename(session, title).title)
        case [word, *_] if word in ("/undo", "/retry"):
            print("Use /undo, /undo N or /retry.")
        case [_, *_]:
            ask = {"role": "user", "content": line}
            client.publish(session, ask, system="Answer briefly.", tools=tools)
            answer()


print(f"Session {session}. Ctrl-D ends it.")
while True:
    try:
        handle(input("> ").strip())
    except (offturn.OffturnError, anthropic.APIError) as error:
        print(error)
    except (EOFError, KeyboardInterrupt):
        break
