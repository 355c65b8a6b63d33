"""The `[download]` settings."""

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from clipmill.engine.section import Section, Unkeyed, UserPath

SECRETS = {"download.proxy"}
"""The settings whose values may hold a password."""


class DownloadSettings(Section):
    section = "download"

    workers: Unkeyed[PositiveInt] = 4
    """How many source videos are fetched at once."""
    max_height: PositiveInt = 360
    """Where a site offers several sizes, take the largest whose shorter side is at most this."""
    attempts: Unkeyed[PositiveInt] = 3
    """After this many failed runs, a clip stops holding the rest back."""
    missing: bool = False
    """Download the clips that are absent from data.videos."""
    cookies: Unkeyed[UserPath | None] = Field(None, repr=False)
    """A cookies.txt file in Netscape format. It is only read."""
    proxy: Unkeyed[str | None] = Field(None, repr=False)
    """A proxy URL, such as "socks5://localhost:1080". Unset, HTTPS_PROXY and HTTP_PROXY apply."""
    interval_seconds: Unkeyed[NonNegativeFloat] = 0.1
    """The least time between starting two videos from one host."""
    youtube_interval_seconds: Unkeyed[NonNegativeFloat] = 12
    """The same for YouTube, which allows a guest about 300 videos an hour."""
    timeout_seconds: Unkeyed[PositiveFloat] = 30
    """How long a server may stay silent."""
    retries: Unkeyed[NonNegativeInt] = 2
    """Further tries within a run after temporary trouble."""
    backoff_seconds: Unkeyed[NonNegativeFloat] = 1
    """The wait before the first retry. It doubles each time."""
    pause_seconds: Unkeyed[NonNegativeFloat] = 600
    """How long a host is left alone after a rate limit that comes without Retry-After."""
    max_wait_seconds: Unkeyed[NonNegativeFloat] = 60
    """The longest pause to sit out. After a longer one, the host's clips wait for the next run."""
    max_megabytes: Unkeyed[PositiveFloat] = 2000
    """The most that is downloaded for one clip."""
    max_vanished: Unkeyed[float] = Field(0.2, ge=0, le=1)
    """A run stops if more than this share of the clips that were present are gone."""
