"""The deployments of prefect.yaml, on a real server and worker."""

import shutil
from pathlib import Path

import pandas as pd

from clipmill.engine.registry import load_registry
from clipmill.storage.store import Store
from support.processes import until
from support.project import (
    STAGES,
    USUAL_GRAPH,
    computed,
    example_plugins,
    tiny_backbone,
    write_clip,
)
from support.servers import serve

PREFECT_FILE = Path(__file__).parents[2] / "prefect.yaml"


def work_done(served, run):
    return computed({row["stage"]: row for row in served.table(run, "clipmill-stages")})


def test_plain_route_needs_no_workspace_and_leaves_the_file_alone(served, tmp_path):
    shutil.copy(PREFECT_FILE, tmp_path)
    assert served.prefect("deploy", "--all", cwd=tmp_path).count("successfully created") == 4
    assert [path.name for path in tmp_path.iterdir()] == ["prefect.yaml"]
    assert (tmp_path / "prefect.yaml").read_text() == PREFECT_FILE.read_text()
    deployment = served.deployment("re-extract")
    assert deployment["parameters"] == {"workspace": "", "stages": ["features", "predict"]}
    assert deployment["pull_steps"] == []
    run = served.start("re-extract", "", tags=["auto-scheduled"])
    assert served.finish(run)["name"] == "Skipped"


def test_full_has_named_tasks_edges_and_a_score_table(served, unbuilt, finished):
    run = served.start("full", unbuilt.workspace)
    assert served.finish(run)["name"] == "Completed"
    unbuilt.assert_same_tables(finished)
    names = {*STAGES, "frames shard 1/1", "features shard 1/1", "train model vote"}
    until(lambda: dict.fromkeys(names, "Completed").items() <= served.tasks(run).items())
    assert served.table(run, "clipmill-scores") == unbuilt.run().scores
    graph = USUAL_GRAPH
    assert served.edges(run) == {(s, name) for name in graph for s in graph[name].reads.values()}


def test_sweep_runs_every_combination(served, fresh):
    fresh.configure(tiny_backbone(fresh.data / "weights.safetensors"))
    settings = {"train.seed": [1, 2], "train.models": [["vote"]]}
    run = served.start("clipmill-sweep/sweep", fresh.workspace, settings=settings)
    assert served.finish(run)["name"] == "Completed"
    rows = served.table(run, "clipmill-sweep")
    assert [(row["run"], row["train.seed"]) for row in rows] == [("1", "1"), ("2", "2")]
    assert (fresh.workspace / "sweeps" / "train.seed+train.models.csv").exists()


def test_a_deployment_runs_the_plugins_of_its_workspace(served, fresh):
    fresh.configure(example_plugins(fresh.root / "plugins"))
    run = served.start("rerun-stage", fresh.workspace, stages=["brightness", "evaluate"])
    assert served.finish(run)["name"] == "Completed"
    assert work_done(served, run)["brightness"] == 10
    assert [row["model"] for row in served.table(run, "clipmill-scores")] == ["strongest"]
    until(lambda: ("frames", "brightness") in served.edges(run))


def test_the_scheduled_deployment_predicts_for_new_files_and_trains_nothing(served, built):
    built.configure({"data.unlabelled": "../data/new"})
    for number in range(10):
        write_clip(built.data / "new" / f"{number}.mp4", seed=100 + number)
    run = served.start("re-extract", built.workspace, tags=["auto-scheduled"])
    assert served.finish(run)["name"] == "Completed"
    each = dict.fromkeys(["download", "frames", "features", "predict"], 10)
    assert work_done(served, run) == {"ingest": 1, **each}
    assert built.open().table("predict")[["label", "caption"]].count().tolist() == [10, 10]


def test_rerun_stage_forces_only_the_named_stage(served, built):
    run = served.start_from_shell("rerun-stage", built.workspace, stages=["captions"], force=True)
    assert served.finish(run)["name"] == "Completed"
    assert work_done(served, run) == {"captions": 1}
    assert "No stage is named" not in served.log(run)


def test_force_with_no_stage_says_that_it_recomputes_every_stage(served, built):
    assert set(computed(built.plan(force=True))) == set(STAGES)
    (built.data / "clips.csv").unlink()  # This ends the run at its first stage.
    served.finish(run := served.start("rerun-stage", built.workspace, force=True))
    until(lambda: "No stage is named, so force recomputes every stage" in served.log(run))


def test_run_form_offers_the_stages_and_explains_every_field(served):
    fields = served.deployment("full")["parameter_openapi_schema"]["properties"]
    assert list(fields) == ["workspace", "stages", "force", "overrides", "retry_failed"]
    assert all(field["description"].endswith(".") for field in fields.values())
    # The form opens the first alternative that has the default's type.
    assert fields["stages"]["default"] == []
    assert fields["stages"]["anyOf"][0]["items"]["enum"] == list(load_registry().graph)


def test_server_leaves_other_stage_names_for_the_workspace_to_judge(served, finished):
    """A plug-in's stage is not among the form's choices."""
    run = served.start_from_shell("rerun-stage", finished.workspace, stages=["ingest", "posters"])
    assert served.finish(run)["message"].startswith("There is no stage 'posters'.")


def test_relative_workspace_is_refused(served):
    state = served.finish(served.start("full", "ws"))
    assert state["type"] == "FAILED"
    assert state["message"].startswith("The workspace must be an absolute path, not 'ws'")


def test_failed_stage_fails_the_flow_with_one_message(served, built):
    for clip_id in built.read("clips")["clip_id"]:
        built.video(clip_id).write_bytes(b"")
    state = served.finish(run := served.start("full", built.workspace))
    assert state["type"] == "FAILED"
    assert state["message"].startswith("No clip is usable after frames")
    until(lambda: served.tasks(run).get("frames") == "Failed")
    until(lambda: "Finished in state Failed" in served.log(run))
    assert "features" not in served.tasks(run)
    assert "Traceback" not in served.log(run)


def test_waiting_clips_have_a_state_and_an_event_of_their_own(served, fresh):
    with serve(fresh.data) as site:
        site.outage = True
        fresh.write("clips", pd.DataFrame({"clip_id": ["c0"], "url": [site.url("c0.mp4")]}))
        state = served.finish(served.start("rerun-stage", fresh.workspace, stages=["frames"]))
    assert (state["type"], state["name"]) == ("COMPLETED", "ClipsWaiting")
    assert "wait on a temporary failure" in state["message"]
    wanted = {"event": {"name": ["prefect.flow-run.ClipsWaiting"]}}
    (event,) = until(lambda: served.api("POST", "events/filter", filter=wanted)["events"])
    flow = {"prefect.resource.role": "flow", "prefect.resource.name": "clipmill"}
    assert any(flow.items() <= resource.items() for resource in event["related"])


def test_two_deployments_on_one_workspace_take_turns(served, fresh, hanging_host):
    first = served.start("full", fresh.workspace, stages=["download"])
    until(hanging_host.hanging.is_set)
    second = served.start("rerun-stage", fresh.workspace, stages=["download"])
    scheduled = served.start("re-extract", fresh.workspace, tags=["auto-scheduled"])
    holder = f"in use by flow run {served.flow_run(first)['name']}"
    until(lambda: holder in served.log(second))
    skipped = served.finish(scheduled)
    assert skipped["name"] == "Skipped"
    assert holder in skipped["message"]
    assert served.flow_run(second)["state_name"] == "Running"
    assert served.tasks(second) == {}

    hanging_host.release()
    assert [served.finish(run)["name"] for run in (first, second)] == ["Completed", "Completed"]
    assert work_done(served, first) == {"ingest": 1, "download": 10}
    assert work_done(served, second) == {}


def test_cancelled_run_hands_the_workspace_to_the_one_that_waits(served, fresh, stalled):
    first = served.start("full", fresh.workspace, stages=["download"])
    until(stalled.is_set)
    second = served.start("rerun-stage", fresh.workspace, stages=["download"])
    until(lambda: "in use by flow run" in served.log(second))

    # The hanging download would outlast the test, so only a prompt cancellation lets it go on.
    served.prefect("flow-run", "cancel", first)
    assert served.finish(first)["type"] == "CANCELLED"
    assert served.finish(second)["name"] == "Completed"
    assert work_done(served, second) == {"download": 2}
    assert [run["state"] for run in Store(fresh.workspace).history()] == ["done", "cancelled"]
    shards = {"download shard 8/10": "Completed", "download shard 9/10": "Cancelled"}
    until(lambda: shards.items() <= served.tasks(first).items())
