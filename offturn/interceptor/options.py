"""The interceptor's options, each of which takes its default from an `OFFTURN_` variable."""

import os
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from offturn.errors import Invalid


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    proxy_shadow: bool = Field(
        default=False,
        description="The proxy and the transports forward each request untouched, and report what"
        " they would have saved.",
    )
    proxy_deadline_seconds: float = Field(
        default=2.0,
        gt=0,
        description="How long the proxy or a transport waits for the service. A large request may"
        " queue for half as long again.",
    )
    context_window: int | None = Field(
        default=None, gt=0, description="This window is used in place of each model's own."
    )

    @classmethod
    def from_environment(cls, **given: object) -> Self:
        """Reads the variables. A given value that is not None outranks its variable."""
        found = {
            name: os.environ.get(f"OFFTURN_{name.upper()}") or None for name in cls.model_fields
        }
        values = {
            name: value for name, value in [*found.items(), *given.items()] if value is not None
        }
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            fault = error.errors(include_input=False)[0]
            raise Invalid(f"OFFTURN_{fault['loc'][0]}".upper() + f": {fault['msg']}") from None
