"""Prefect flows: the only code that imports Prefect."""

import os

from clipmill.engine.memory import limit_arenas

limit_arenas()

# Prefect reads these when it is imported. Its usage reporting is on unless they are set.
os.environ.setdefault("DO_NOT_TRACK", "1")
os.environ.setdefault("PREFECT_SERVER_ANALYTICS_ENABLED", "false")
# Without this, Prefect's web pages look for the API on port 4200, whichever port served them.
os.environ.setdefault("PREFECT_UI_API_URL", "/api")
# Prefect waits 2, 4, 8, ... seconds between retries, so seven outlast a four-minute outage.
os.environ.setdefault("PREFECT_CLIENT_MAX_RETRIES", "7")
