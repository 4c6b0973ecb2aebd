"""How long a worker waits, how much it may hold, and where it reports."""

from pydantic import Field

from inkverify.settings.base import Base


class StreamSettings(Base):
    capture_timeout_s: float = Field(
        default=15, gt=0, description="Silence after which a capture is incomplete"
    )
    capture_life_s: float = Field(default=150, gt=0, description="The longest that a capture stays open")
    max_open_captures: int = Field(default=20_000, ge=1, description="Open captures in one worker")
    max_open_mb: float = Field(default=160, gt=0, description="Memory for open captures in one worker")
    horizon_s: float = Field(
        default=86_400, gt=0, le=30 * 86_400, description="Age past which a message is a dead letter"
    )
    gather_ms: int = Field(
        default=7, ge=1, le=100, description="How long a busy worker lets packets gather. More saves CPU"
    )
    session_timeout_s: float = Field(default=8, gt=1, description="Silence after which Kafka drops a worker")
    otlp_endpoint: str | None = Field(
        default=None, pattern="^https?://", description="Send traces to this OTLP/HTTP collector"
    )
    metrics_host: str = Field(default="127.0.0.1", description="Where /metrics, /healthz and /readyz listen")
    metrics_port: int = Field(default=9464, ge=0, le=65_535, description="Their port; 0 takes any free one")
