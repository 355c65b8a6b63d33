"""Finding what the test split shares with the clips that models learn from."""

from clipmill.tasks.run import Run


def overlap_notes(run: Run) -> list[str]:
    rows, clips = run.rows("download"), run.table("ingest", "clips")
    files = {clip_id: row.entry.digest for clip_id, row in rows.items()}
    clips = clips.assign(file=clips["clip_id"].map(files)).dropna(subset="file")
    is_test = clips["split"] == "test"
    test, notes = clips[is_test], []
    for column, relation in ("source", "share a source video with"), ("file", "are identical to"):
        shared = test["clip_id"][test[column].isin(clips[column][~is_test])]
        if len(shared):
            notes.append(
                f"{len(shared):,} of {len(test):,} test clips {relation} a training or validation "
                f"clip ({shared.iloc[0]}, for one), which flatters the test scores."
            )
    return notes
