"""A coding agent's session in Anthropic's format, at a given size."""

import json
import random

_WORDS = "order invoice cache retry parse token queue lease price shard index buffer route".split()  # noqa: SIM905
TOOLS = [
    {"name": name, "description": f"{name.title()} a file.", "input_schema": {"type": "object"}}
    for name in ("read", "search")
]


class AgentSession:
    """Reads source files and search results, and hears from its user every ten steps."""

    def __init__(self, seed, *, tokens, scale=1):
        """`scale` is the size of its results, against the usual."""
        self._random, self._steps, self._scale = random.Random(seed), 0, scale
        self.history = [{"role": "user", "content": f"Find why job {seed} is billed twice."}]
        size = 0
        while size < tokens * 3.3:  # Code has about this many characters to a token.
            self.step()
            size += len(json.dumps(self.history[-2:]))

    def step(self, reply=None):
        """Adds a reply of the model's, and what the agent sends next."""
        self._steps += 1
        if reply or self._steps % 10 == 0:
            said = reply or [{"type": "text", "text": f"It is in {self._name()}."}]
            ask = f"Now check this too:\n{self._source(12)}"
            self.history += [
                {"role": "assistant", "content": said},
                {"role": "user", "content": ask},
            ]
            return
        name = self._random.choice(["read", "read", "search"])
        call = {"type": "tool_use", "id": f"toolu_{self._random.getrandbits(64):x}", "name": name}
        output = self._source(30) if name == "read" else self._matches(40)
        result = {"type": "tool_result", "tool_use_id": call["id"], "content": output}
        self.history += [
            {"role": "assistant", "content": [call | {"input": {"path": f"{self._name()}.py"}}]},
            {"role": "user", "content": [result]},
        ]

    def body(self, **more):
        fields = {"model": "claude-sonnet-4-6", "max_tokens": 1024, "stream": True, "tools": TOOLS}
        fields |= {"system": "You mend code.", **more}
        return json.dumps({**fields, "messages": self.history}).encode()

    def _name(self):
        return "_".join(self._random.sample(_WORDS, 2))

    def _source(self, functions):
        return "\n".join(
            f"def {self._name()}({self._name()}):\n"
            f"    return {self._name()}({self._name()}, limit={self._random.randrange(999)})\n"
            for _ in range(round(functions * self._scale))
        )

    def _matches(self, lines):
        return "\n".join(
            f"src/{self._name()}.py:{self._random.randrange(999)}: return {self._name()}()"
            for _ in range(round(lines * self._scale))
        )
