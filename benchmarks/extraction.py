"""Whole commands from video files to features, beside the baseline's, and how alike they are.

The baseline decodes with clipmill's sampler, so that both sides see the same frames.
"""

import os
import shutil
from pathlib import Path

import numpy as np
from timing import Timed, clipmill, python, seconds, videos

FRAMES = 15
OPERATIONS = 30.9e9  # of VGG16 up to fc7, for one frame, with plain convolutions


def first_run(path: Path, precision: str, options) -> Timed:
    shutil.rmtree(path, ignore_errors=True)
    settings = f"--set=device={options.device}", f"--set=features.precision={precision}"
    clipmill("init", path, "--clips", options.folder, *settings)
    return clipmill("run", path, "features", "--json")


def main(options, scratch: Path) -> None:
    workspaces, runs = {}, {}
    for precision in options.precisions:  # first, while this process is small
        workspaces[precision] = path = scratch / precision
        tries = sorted(first_run(path, precision, options) for _ in range(options.repeats))
        runs[precision] = tries[len(tries) // 2]
        print(f"{precision}: {', '.join(f'{run.seconds:.1f} s' for run in tries)}")

    import plain_vgg

    from clipmill import Workspace
    from clipmill.tasks.features.device import choose_device

    device, first = choose_device(options.device), Workspace(path)
    clip_ids = {path: clip_id for clip_id, path in first.table("clips")[["clip_id", "path"]].values}
    clip_ids = [clip_ids[str(p.relative_to(options.folder))] for p in videos(options.folder)]
    tried = np.concatenate([first.frames(i) for i in clip_ids[: 1 if device.type == "cpu" else 16]])
    size = plain_vgg.best_batch_size(plain_vgg.PlainVgg(device), tried)
    baseline = python(plain_vgg.__file__, options.folder, scratch, size, device)

    total = len(clip_ids) * FRAMES
    distinct = sum(len({frame.tobytes() for frame in first.frames(i)}) for i in clip_ids)
    print(f"{len(clip_ids)} clips, {total} frames, {distinct} of them distinct within their clip")
    working = float(baseline.output)
    print(
        f"baseline at batch size {size}: {baseline}, {baseline.seconds - working:.1f} s of start-up"
    )
    for precision, run in runs.items():
        stage = run.stages()["features"]["seconds"]
        start_up = run.seconds - sum(counts["seconds"] for counts in run.stages().values())
        # Repeated pictures cost clipmill nothing, which must not flatter it.
        ratio, rate = baseline.seconds / run.seconds * distinct / total, distinct / stage
        print(f"{precision}: {run}, {start_up:.1f} s of start-up; {ratio:.2f} times the baseline")
        after = working / (run.seconds - start_up) * distinct / total
        print(f"  after both have started: {after:.2f} times the baseline")
        print(
            f"  features stage: {rate:.1f} frames/s, {rate * OPERATIONS / 1e9:,.0f} GFLOP/s plain"
        )
        compare(Workspace(workspaces[precision]), clip_ids, scratch)
    if device.type == "cpu":
        print(f"oneDNN's matrix products on {os.cpu_count()} cores, GFLOP/s: {product_rates()}")


def compare(workspace, clip_ids: list[str], folder: Path) -> None:
    for layer in "pool5", "fc7":
        files = sorted(folder.glob("*.npz"), key=lambda path: int(path.stem))
        theirs = (frame for path in files for frame in np.load(path)[layer])
        ours = (frame.astype("float32") for i in clip_ids for frame in workspace.features(i, layer))
        cosines = [
            np.vdot(one, other) / np.linalg.norm(one) / np.linalg.norm(other)
            for one, other in zip(ours, theirs, strict=True)
        ]
        print(f"  {layer}: worst cosine {min(cosines):.5f}, mean {np.mean(cosines):.5f}")


def product_rates() -> dict[str, int]:
    import torch

    from clipmill.models.hardware import fast_dtype
    from clipmill.models.packed import packed_linear

    def rate(dtype: torch.dtype) -> int:
        matrix = torch.randn(2048, 2048).to(dtype)
        multiply = packed_linear(matrix, None)
        return round(2 * 2048**3 / seconds(lambda: multiply(matrix), repeats=9) / 1e9)

    dtypes = torch.float32, fast_dtype(torch.device("cpu"), torch.float16)
    return {str(dtype): rate(dtype) for dtype in dtypes}
