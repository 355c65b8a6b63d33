"""How the `stages` parameter appears in the run form of Prefect's web pages."""

from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import WithJsonSchema

from clipmill.engine.registry import load_registry


def installed_stage_names() -> list[str]:
    return list(load_registry().graph)


def _stages_schema() -> dict[str, Any]:
    """The form shows each alternative as a tab, and the first as a list to choose from.

    The server checks parameters against this schema, and a workspace's plug-ins are not known when
    the deployment is registered. So the second alternative admits any name.
    """
    choices = {"type": "string", "enum": installed_stage_names()}
    return {
        "anyOf": [
            {"title": "Choose", "type": "array", "items": choices},
            {"title": "Type names", "type": "array", "items": {"type": "string"}},
            {"title": "All", "type": "null"},
        ]
    }


StageNames = Annotated[Sequence[str] | None, WithJsonSchema(_stages_schema())]
