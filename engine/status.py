"""Where a workspace stands."""

from collections import Counter
from typing import Any

from clipmill.engine.errors import InputError
from clipmill.engine.planner import plan_each
from clipmill.engine.request import Request
from clipmill.storage.upkeep import published_bytes

LISTED_REASONS = 10


def status(request: Request) -> dict[str, Any]:
    current, notes = {}, []
    try:
        for name, stage_plan in plan_each(request):
            current[name] = stage_plan.current
    except InputError as error:
        notes.append(str(error))
    history = list(request.store.history())
    stages, reasons = {}, Counter[tuple[str, str]]()
    for stage in (node.stage for node in request.nodes):
        record = request.views(stage.name).record(stage.name)
        state = record["state"] if record else {}
        known = {True: "current", False: "outdated", None: "unknown"}[current.get(stage.name)]
        reasons.update((stage.name, failure[0]) for failure in state.get("failures", {}).values())
        runs = (run["started"] for run in history if stage.name in run["stages"])
        stages[stage.name] = {
            "state": known if record else "not built",
            "unit": stage.unit,
            "done": len(state.get("keys", ())),
            "failed": len(state.get("failures", ())),
            "bytes": published_bytes(request.store, record) if record else 0,
            "last_run": next(runs, None),
        }
    last = {key: history[0][key] for key in ("name", "started", "state")} if history else None
    failures = [
        {"clips": count, "stage": stage, "reason": reason}
        for (stage, reason), count in reasons.most_common(LISTED_REASONS)
    ]
    return {"stages": stages, "failures": failures, "last_run": last, "notes": notes}
