"""The arithmetic of a search, against plain ways to compute the same."""

import open_clip
import torch
from torch.nn import functional

from clipmill.models import matching
from clipmill.models.clip_text import TextEncoder
from clipmill.search.index import SHORTLIST, Index


def unit(*shape, seed=0):
    values = torch.randn(shape, generator=torch.Generator().manual_seed(seed))
    return functional.normalize(values, dim=-1)


def test_the_text_encoder_agrees_with_open_clip():
    texts = ["a man is talking", "a man", "", "a man is walking", "a man", "dog " * 200, "is a man"]
    texts += matching.query_bank()[:50]
    for name, quick_gelu in ("a_quickgelu_b", True), ("a_b", False):
        torch.manual_seed(0)
        vision = {"layers": 1, "width": 64, "patch_size": 8, "image_size": 8}
        model = open_clip.CLIP(32, vision, {"layers": 2, "width": 128, "heads": 2}, quick_gelu)
        with torch.no_grad():
            expected = model.eval().encode_text(open_clip.tokenize(texts), normalize=True)
        found = TextEncoder(model.state_dict(), name)(texts)
        torch.testing.assert_close(found, expected, atol=1e-5, rtol=0)


def test_similarity_is_the_cosine_to_the_weighted_mean_of_frames():
    queries, frames = unit(3, 16), unit(5, 4, 16, seed=1)
    weights = (torch.einsum("qw,cfw->qcf", queries, frames) / matching.FRAME_TEMPERATURE).softmax(2)
    means = torch.einsum("qcf,cfw->qcw", weights, frames)
    expected = torch.cosine_similarity(queries[:, None], means, dim=2)
    torch.testing.assert_close(matching.similarity(queries, frames), expected)


def test_a_clip_that_is_close_to_every_query_loses_to_the_one_that_answers():
    bank = functional.normalize(unit(50, 64) + torch.eye(64)[0])
    query = functional.normalize(torch.eye(64)[0] + torch.eye(64)[1], dim=0)
    hub, answer = torch.eye(64)[0], functional.normalize(torch.eye(64)[1:3].sum(0), dim=0)
    frames = torch.stack([hub, answer])[:, None]
    plain = matching.similarity(query[None], frames)[0]
    assert plain.argmax() == 0 and (plain - matching.hubness(bank, frames)).argmax() == 1


def test_the_shortlist_gives_the_best_clips_of_a_full_search():
    clips = 5 * SHORTLIST
    frames = functional.normalize(unit(clips, 1, 32) + 0.3 * unit(clips, 4, 32, seed=1), dim=-1)
    frames, hubs = frames.half(), matching.hubness(unit(20, 32, seed=2), frames)
    seconds = torch.arange(4.0).expand(clips, 4)
    index = Index(frames, matching.mean_vectors(frames.float()).half(), hubs, seconds)
    among = torch.arange(0, clips, 2)
    for query in unit(5, 32, seed=3):
        scores = (matching.similarity(query[None], frames.float())[0] - hubs)[among]
        hits = index.search(query, among, 10, is_text=True)
        assert hits.rows.tolist() == among[scores.topk(10).indices].tolist()
        assert hits.seconds.tolist() == (frames[hits.rows].float() @ query).argmax(1).tolist()
