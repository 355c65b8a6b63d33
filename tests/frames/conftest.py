from collections import Counter

import pytest

from clipmill.media import decoding
from clipmill.media.container import Container
from support.misread import MISREAD
from support.videos import AWKWARD, Numbered, steady

_ONE_KEYFRAME = {"x264-params": "keyint=infinite:scenecut=0"}
LONG = [
    Numbered(name, steady(600, 5), size=(48, 48), **how)
    for name, how in {
        "long.mp4": {},
        "long.flv": {},
        "long.ts": {},
        "long.avi": {"codec": "mpeg4"},
        "long.mpg": {},
        "long_mpeg2.mpg": {"codec": "mpeg2video"},
        "no_index.mkv": {"muxer": {"live": "1"}},
        "one_keyframe.ts": {"options": _ONE_KEYFRAME},
        "one_keyframe.avi": {"options": _ONE_KEYFRAME},
    }.items()
]
"""Each has 600 pictures and lasts two minutes."""


@pytest.fixture(scope="session")
def written(tmp_path_factory):
    """Returns the path of a `Numbered` video, which is written once and must not be changed."""
    paths = {}

    def written(video):
        if id(video) not in paths:
            paths[id(video)] = video.write(tmp_path_factory.mktemp("video"))
        return paths[id(video)]

    return written


@pytest.fixture(params=AWKWARD + MISREAD, ids=lambda video: video.name)
def awkward(request):
    return request.param


@pytest.fixture(params=LONG, ids=lambda video: video.name)
def long(request):
    return request.param


@pytest.fixture
def work(monkeypatch):
    """Counts the packets `demuxed` and `decoded`, and the `bytes` read, which include seeks."""
    counts = Counter()
    packets, start, decode_packet = Container.packets, Container.__init__, decoding._decode_packet

    class CountingFile:
        def __init__(self, file):
            self.file, self.seek, self.tell = file, file.seek, file.tell

        def read(self, size):
            data = self.file.read(size)
            counts["bytes"] += len(data)
            return data

    def count_bytes(container, file, **options):
        start(container, CountingFile(file), **options)

    def count_demuxed(container):
        for packet in packets(container):
            counts["demuxed"] += 1
            yield packet

    def count_decoded(video, packet, tick):
        counts["decoded"] += packet is not None
        return decode_packet(video, packet, tick)

    monkeypatch.setattr(Container, "packets", count_demuxed)
    monkeypatch.setattr(decoding, "_decode_packet", count_decoded)
    monkeypatch.setattr(Container, "__init__", count_bytes)
    return counts
