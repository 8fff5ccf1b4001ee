"""A deployment's limits and timings. `workers.settings` reads them from the environment."""

from functools import cached_property

from pydantic import BaseModel, Field

from offturn.keys import DEFAULT_LANES, DEFAULT_PREFIX, MOST_LANES, PREFIX_PATTERN
from offturn.wire.decode import Limits

DAY = 86_400


class Config(BaseModel):
    prefix: str = Field(default=DEFAULT_PREFIX, pattern=PREFIX_PATTERN)
    lanes: int = Field(default=DEFAULT_LANES, ge=1, le=MOST_LANES)
    concurrency: int = Field(default=16, ge=1, le=1000)
    model_call_limit: int = Field(default=128, ge=1)
    model_input_price: float | None = Field(
        default=None,
        ge=0,
        description="The price of a million input tokens of the models that write titles and"
        " summaries, for cost reports.",
    )
    model_output_price: float | None = Field(
        default=None, ge=0, description="The price of a million output tokens of those models."
    )

    max_event_bytes: int = Field(default=Limits.event_bytes, ge=1024)
    max_json_depth: int = Field(default=Limits.depth, ge=8, le=200)
    # Two ids must fit in one PostgreSQL index entry.
    max_id_length: int = Field(default=Limits.id_length, ge=32, le=320)
    max_turn_messages: int = Field(default=Limits.messages, ge=1)
    max_lane_length: int = Field(default=100_000, ge=1)
    page_size: int = Field(default=1000, ge=1, le=10_000)
    page_bytes: int = Field(default=8 * 2**20, ge=1024)
    batch_size: int = Field(default=500, ge=1, le=2000)
    batch_bytes: int = Field(default=2 * 2**20, ge=1024)

    lane_lease_seconds: float = Field(default=3, ge=1)
    job_lease_seconds: float = Field(default=15, ge=2)
    job_attempts: int = Field(default=5, ge=1, le=30)
    retry_seconds: float = Field(default=2, gt=0)
    reply_deadline_seconds: float = Field(default=15, gt=0)
    reply_seconds: int = Field(default=60, ge=1)
    healthy_wait_seconds: float = Field(default=30, gt=0)

    retention_days: float = Field(default=7, gt=0)
    session_retention_days: float | None = Field(default=None, gt=0)
    update_stream_hours: float = Field(default=24, gt=0)
    kept_refusals: int = Field(default=1000, ge=0)

    @cached_property
    def limits(self) -> Limits:
        return Limits(
            event_bytes=self.max_event_bytes,
            depth=self.max_json_depth,
            id_length=self.max_id_length,
            messages=self.max_turn_messages,
        )
