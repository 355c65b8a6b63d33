"""Prefect flows: the only code that imports Prefect."""

import os

# Prefect reads these when it is imported. Its usage reporting is on unless they are set.
os.environ.setdefault("DO_NOT_TRACK", "1")
os.environ.setdefault("PREFECT_SERVER_ANALYTICS_ENABLED", "false")
# Prefect's web pages would look for the API on port 4200, whichever port they came from.
os.environ.setdefault("PREFECT_UI_API_URL", "/api")
