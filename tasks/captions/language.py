"""Tell captions in other languages from English, however badly the English is spelt."""

from collections.abc import Sequence

import py3langid

from clipmill.tasks.captions.english import English

# Names and typos make short English captions look foreign. So another language must beat English
# by this margin of log probability, and by the same again for each very common English word.
MARGIN = 15.0
VERY_COMMON_FREQUENCY = 2e-4


def is_english(words: Sequence[str], english: English) -> bool:
    """Judge one caption by itself. If the evidence is weak, it counts as English."""
    spelt = [word for word in words if word.isalpha() or not word.isascii()]
    if all(word in english.frequency for word in spelt):
        return True
    scores: dict[str, float] = dict(py3langid.rank(" ".join(spelt)))
    very_common = sum(english.frequency.get(word, 0) > VERY_COMMON_FREQUENCY for word in spelt)
    return max(scores.values()) - scores["en"] <= MARGIN * (1 + very_common)
