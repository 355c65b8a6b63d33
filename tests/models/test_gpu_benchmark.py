import re
import subprocess
import sys
from pathlib import Path

from clipmill.storage.shards import Shards, read_rows
from clipmill.storage.store import Store

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
ABSENT = ["prefect", "pydantic", "av", "numba", "tomlkit", "sklearn", "yt_dlp", "gensim"]
SCRIPT = f"""
import argparse, pathlib, sys
sys.modules.update(dict.fromkeys({ABSENT}))  # Importing any of these now fails.
import feeding
feeding.main(argparse.Namespace(device="cpu", clips=10), pathlib.Path(sys.argv[1]))
"""


def test_the_gpu_benchmark_needs_no_pipeline_library(tmp_path):
    command = [sys.executable, "-c", SCRIPT, tmp_path]
    printed = subprocess.check_output(command, cwd=BENCHMARKS, text=True)
    assert re.search(r"clipmill: [\d,]+ frames/s", printed)
    rows = [row for shard in Shards(Store(tmp_path), "features").all() for row in shard.rows()]
    assert {row.entry.name for row in rows} == set(map(str, range(10)))
    for table in read_rows(rows):
        pool5, fc7 = (table[layer][0].values.to_numpy() for layer in ("pool5", "fc7"))
        assert (pool5.size, fc7.size) == (15 * 7 * 7 * 512, 15 * 4096)
        assert 0.8 < (pool5 == 0).mean() < 0.9  # VGG16's is 84% zeros.
