"""The demo's files: videos of several scenes each, their list, captions and word vectors."""

import random
from pathlib import Path

import av
import pandas as pd

from clipmill.demo.scenes import FRAME_RATE, SECONDS, SIZE, Scene
from clipmill.engine import progress

VIDEOS, SCENES_PER_VIDEO = 60, 3
DEAD_LINK = "removed"


def _scenes() -> dict[str, list[Scene]]:
    chance = random.Random(0)
    return {
        f"video{number:02}": [Scene.choose(chance) for _ in range(SCENES_PER_VIDEO)]
        for number in range(VIDEOS)
    }


def write_list(folder: Path, address: str) -> None:
    rows = [
        (f"{name}-{i}", f"{address}/{name}.mp4", i * SECONDS, (i + 1) * SECONDS, scene.shape, name)
        for name, scenes in _scenes().items()
        for i, scene in enumerate(scenes)
    ]
    rows.append((DEAD_LINK, f"{address}/{DEAD_LINK}.mp4", 0, SECONDS, "circle", DEAD_LINK))
    columns = ["clip_id", "url", "start", "end", "label", "group"]
    pd.DataFrame(rows, columns=columns).to_csv(folder / "clips.csv", index=False)


def write_dataset(folder: Path) -> None:
    (folder / "videos").mkdir(parents=True, exist_ok=True)
    chance, captions = random.Random(1), []
    for name, scenes in progress.track(list(_scenes().items()), "drawing", "videos"):
        _write_video(folder / "videos" / f"{name}.mp4", scenes)
        for i, scene in enumerate(scenes):
            captions += [(f"{name}-{i}", text) for text in scene.captions(chance)]
    _write_vectors(folder / "vectors.txt", [text for _, text in captions])
    typed = [(clip_id, _mistype(text, chance)) for clip_id, text in captions]
    pd.DataFrame(typed, columns=["clip_id", "caption"]).to_csv(folder / "captions.csv", index=False)


def _write_video(path: Path, scenes: list[Scene]) -> None:
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", FRAME_RATE, {"preset": "veryfast"})
        assert isinstance(stream, av.VideoStream)
        stream.codec_context.width = stream.codec_context.height = SIZE
        for scene in scenes:
            for picture in scene.pictures():
                container.mux(stream.encode(av.VideoFrame.from_image(picture)))
        container.mux(stream.encode())


def _write_vectors(path: Path, captions: list[str]) -> None:
    from gensim.models import Word2Vec

    sentences = [text.split() for text in captions]
    model = Word2Vec(
        sentences, vector_size=24, window=2, min_count=1, sample=0, epochs=20, workers=1
    )
    model.wv.save_word2vec_format(str(path), write_header=False)


def _mistype(text: str, chance: random.Random) -> str:
    """Now and then swap two letters of the longest word, for the spelling stage to mend."""
    if chance.random() > 0.03:
        return text
    word = max(text.split(), key=len)
    at = chance.randrange(1, len(word) - 1)
    return text.replace(word, word[:at] + word[at + 1] + word[at] + word[at + 2 :])
