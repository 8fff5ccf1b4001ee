"""A deployment's limits and timings. `workers.settings` reads them from the environment."""

from functools import cached_property

from pydantic import BaseModel, Field, SecretStr

from offturn.keys import DEFAULT_LANES, DEFAULT_PREFIX, MOST_LANES, PREFIX_PATTERN
from offturn.wire.decode import Limits

DAY = 86_400


class Tuning(BaseModel):
    """Values that only tests and benchmarks change. The manual states the limits among them."""

    max_json_depth: int = Field(
        default=Limits.depth,
        ge=8,
        le=200,
        description="An event whose JSON is nested more deeply is refused.",
    )
    # Two ids must fit in one PostgreSQL index entry.
    max_id_length: int = Field(
        default=Limits.id_length, ge=32, le=320, description="An id may have this many characters."
    )
    page_size: int = Field(
        default=1000,
        ge=1,
        le=10_000,
        description="A page holds at most this many messages, updates or sessions.",
    )
    page_bytes: int = Field(
        default=8 * 2**20,
        ge=1024,
        description="A page ends at this size, but always holds at least one item.",
    )
    batch_size: int = Field(
        default=500,
        ge=1,
        le=2000,
        description="Intake applies at most this many events in one transaction.",
    )
    batch_bytes: int = Field(
        default=2 * 2**20,
        ge=1024,
        description="A batch ends once its events, or its replies, reach this size.",
    )
    retry_seconds: float = Field(
        default=2,
        gt=0,
        description="A failed job first waits this long. The wait doubles up to 60 seconds, and"
        " honours `Retry-After` up to 15 minutes.",
    )
    reply_seconds: int = Field(
        default=60, ge=1, description="A reply that nobody collects is kept this long."
    )
    healthy_wait_seconds: float = Field(
        default=30, gt=0, description="The service is unhealthy once work has waited this long."
    )
    kept_refusals: int = Field(
        default=1000,
        ge=0,
        description="This many refused events that had no `reply_to` are kept, up to 256 KiB of"
        " each, or whole if the event was not to blame.",
    )


class Config(Tuning):
    prefix: str = Field(
        default=DEFAULT_PREFIX,
        pattern=PREFIX_PATTERN,
        description="Every Redis key begins with this. It may hold letters, digits and `_.:-`.",
    )
    lanes: int = Field(
        default=DEFAULT_LANES,
        ge=1,
        le=MOST_LANES,
        description="Events travel in this many streams, so this many workers can share intake.",
    )
    concurrency: int = Field(
        default=16, ge=1, le=1000, description="One worker makes this many model calls at once."
    )
    model_call_limit: int = Field(
        default=128,
        ge=1,
        description="All workers together make at most this many calls at once to one provider.",
    )
    secret_key: SecretStr | None = Field(
        default=None,
        exclude=True,
        description="Tenants' provider keys are encrypted with this secret. Give all workers the"
        " same one. `serve` makes its own.",
    )
    model_input_price: float | None = Field(
        default=None,
        ge=0,
        description="The price of a million input tokens of the models that write titles and"
        " summaries, for cost reports.",
    )
    model_output_price: float | None = Field(
        default=None, ge=0, description="The price of a million output tokens of those models."
    )

    max_event_bytes: int = Field(
        default=Limits.event_bytes,
        ge=1024,
        description="A larger event is refused. One over four times this size is not read, and so"
        " gets no reply.",
    )
    max_turn_messages: int = Field(
        default=Limits.messages, ge=1, description="One event may hold this many messages."
    )
    max_lane_length: int = Field(
        default=100_000,
        ge=1,
        description="With this many events waiting in a lane, our clients and the API answer"
        " `overloaded`.",
    )
    window_cache_bytes: int = Field(
        default=96 * 2**20,
        ge=0,
        description="The memory in which a worker keeps the windows of recent sessions. One of"
        " 20,000 tokens takes about half a megabyte.",
    )

    lane_lease_seconds: float = Field(
        default=3,
        ge=1,
        description="Other workers take over a dead worker's lanes after this long.",
    )
    job_lease_seconds: float = Field(
        default=15, ge=2, description="Other workers restart a dead worker's jobs after this long."
    )
    job_attempts: int = Field(
        default=5, ge=1, le=30, description="A job fails for good after this many attempts."
    )
    reply_deadline_seconds: float = Field(
        default=15,
        gt=0,
        description="`compact` and `suggest_title` stop waiting for a model after this long.",
    )

    retention_days: float = Field(
        default=7,
        gt=0,
        description="Event ids, updates in SQL, records of served contexts, failed jobs and"
        " refused events are kept this long.",
    )
    session_retention_days: float | None = Field(
        default=None,
        gt=0,
        description="A session is deleted this long after its last change. By default it is kept"
        " for ever.",
    )
    update_stream_hours: float = Field(
        default=24, gt=0, description="Updates stay in the Redis stream this long."
    )

    @property
    def least_event_bytes(self) -> int:
        """What a small event counts as in a worker's backlog, which bounds their number too."""
        return self.batch_bytes // self.batch_size

    @property
    def share_bytes(self) -> int:
        """How much of one lane a worker's backlog holds for each tenant."""
        return self.batch_bytes // 8

    @cached_property
    def limits(self) -> Limits:
        return Limits(
            event_bytes=self.max_event_bytes,
            depth=self.max_json_depth,
            id_length=self.max_id_length,
            messages=self.max_turn_messages,
        )
