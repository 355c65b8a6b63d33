"""Compare accuracy on test clips whose source video was trained on with accuracy on the others."""

import argparse

import numpy as np

from clipmill import Workspace
from clipmill.engine.settings_file import parse_overrides


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace")
    parser.add_argument("--set", action="append", default=[], help="as given to `clipmill run`")
    options = parser.parse_args()
    workspace = Workspace(options.workspace, parse_overrides(options.set))
    source = workspace.table("clips").set_index("clip_id")["source"]
    trained = source[workspace.table("balance").query("split == 'train'")["clip_id"]]
    test = workspace.table("predictions").query("split == 'test' and task == 'class'")
    seen = test["clip_id"].map(source).isin(trained).map({True: "seen", False: "unseen"})
    right = test["prediction"] == test["truth"]
    for (model, kind), clips in right.groupby([test["model"], seen]):
        margin = 1.96 * clips.std() / np.sqrt(len(clips))
        print(f"{model}, {kind} source: {clips.mean():.1%} ± {margin:.1%} of {len(clips)} clips")


if __name__ == "__main__":
    main()
