"""Time clipmill beside its peers on a folder of clips: python benchmarks FOLDER [PART ...]"""

import argparse
import tempfile
from importlib import import_module
from pathlib import Path

PARTS = (
    "extraction",
    "sampling",
    "windows",
    "feeding",
    "epochs",
    "commands",
    "scale",
    "long_list",
    "overlap",
    "interrupts",
)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path, help="a folder of video clips")
parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; default all")
parser.add_argument("--device", default="auto")
parser.add_argument("--precisions", nargs="+", default=["auto", "float32", "int8"])
parser.add_argument("--repeats", type=int, default=1, help="for `extraction`: take our median")
parser.add_argument("--workspace", type=Path, help="for `commands` and `interrupts`: a new one")
parser.add_argument("--clips", type=int, help="for `feeding`: how many clips to generate")
parser.add_argument("--sizes", nargs="+", type=int, default=[10_000, 100_000], help="for `scale`")
parser.add_argument("--rows", type=int, default=650_000, help="for `long_list`")
parser.add_argument("--delay", type=float, default=0.45, help="for `overlap`: of each answer")
parser.add_argument("--frames", type=int, default=1, help="for `overlap`: of each clip")
options = parser.parse_args()
if unknown := set(options.parts) - set(PARTS):
    parser.error(f"there is no part {unknown.pop()}")

for part in options.parts or PARTS:
    print(f"\n== {part}", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        import_module(part).main(options, Path(scratch))
