"""The events by which the interceptor finds the session of a request."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StrictBool

from offturn.wire.events.base import Id, SessionEvent

Key = Annotated[str, Field(pattern="^[0-9a-f]{16,64}$")]
Keys = Annotated[list[Key], Field(max_length=200)]


class ByName(BaseModel):
    """What a claim knows of a request that names its conversation. Each key is a hash."""

    model_config = ConfigDict(frozen=True)

    end_user: Key = Field(description="The end user that the request names, or that it names none.")
    proofs: Keys = Field(description="Long random ids and signatures in the history's replies.")
    system: Key = Field(description="The system prompt.")
    tools: Key | None = Field(default=None, description="The tools, if the model may pick any.")
    prompts: Key | None = Field(
        default=None,
        description="The model with the system prompt, unless it may be a side request.",
    )
    has_replies: StrictBool = Field(description="Whether the history holds a reply.")


class ByHistory(BaseModel):
    """What a claim knows of a request without a name. Each key is a hash."""

    model_config = ConfigDict(frozen=True)

    system: Key = Field(description="The system prompt.")
    under_way: Key = Field(description="It is the session's bookmark until the call ends.")
    continues: Keys = Field(description="A session that ends with one of these is continued.")
    retries: Key | None = Field(default=None, description="So is one whose failed call had this.")
    branches: Keys = Field(description="Failing that, a session that has had one is branched.")
    last_reply: Key | None = Field(default=None, description="The history up to its last reply.")
    is_distinctive: StrictBool = Field(
        description="Whether the history holds more than a stranger could have written alike."
    )


class Claim(SessionEvent):
    """Finds or begins the session of one model call.

    `session` and `parent` are the names that the caller gave. A request without a name has a hash
    of its opening there, so that chats which open alike are decided in one lane, one at a time.
    """

    type: Literal["claim"] = "claim"
    owner: Id = Field(description="Whose request it is.")
    owner_is_inferred: StrictBool = Field(
        default=False, description="The caller did not name that owner on purpose."
    )
    side: StrictBool = Field(
        default=False, description="It is a side request, which begins and changes no session."
    )
    by: ByName | ByHistory = Field(description="What the session is found by.")


class Bookmark(SessionEvent):
    """Stores the hashes by which a session's next request finds it. `session` is as in `claim`."""

    type: Literal["bookmark"] = "bookmark"
    claimed: Id = Field(description="The session that the claim gave.")
    keys: list[Key] = Field(min_length=1, max_length=8, description="The hashes to store.")
    replaces: Key | None = Field(
        default=None,
        description="The claim's `under_way`. If the session has moved on, nothing is stored.",
    )
