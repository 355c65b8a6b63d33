"""Tell captions in other languages from English, however badly that is spelt."""

import re
from collections.abc import Sequence

from clipmill.tasks.captions.english import English

# Grammar words give a language away, even in a short text.
_GRAMMAR = {
    "English": "the is are was were of and to with for at on his her their its it this that there "
    "from by about while some into he she they has have being how who",
    "Spanish": "el la los las un una unos unas y de del en con por para que se su es está al sobre",
    "Portuguese": "um uma os da dos das em com na não ao e é",
    "French": "le les une des du et est dans sur avec pour qui au aux ce il elle sont à",
    "Italian": "di che nel nella della sul sulla uno gli sta",
    "German": "der ein eine einen einem einer und ist mit auf im dem den von zu für über",
    "Dutch": "een het op zijn voor aan",
    "Indonesian": "yang dan sedang seorang dengan",
    "Turkish": "bir ile için",
    "Polish": "się jest przez",
    "Swedish": "och är ett på",
    "Hindi": "ki ka ke ko hai ek aur mein raha rahi",
}
_ENGLISH = frozenset(_GRAMMAR["English"].split())
_FOREIGN = frozenset(" ".join(_GRAMMAR.values()).split()) - _ENGLISH
# Latin letters, with all their accents, lie below Greek and in one later block.
_OTHER_SCRIPT = re.compile(r"[\u0370-\u1dff\u1f00-\U0010ffff]")
FAMILIAR_FREQUENCY = 2e-6


def is_english(words: Sequence[str], english: English) -> bool:
    """Judge one caption by itself. With too little to go on, it counts as English."""
    spelt = [word for word in words if word.isalpha() or not word.isascii()]
    accented = [word for word in spelt if not word.isascii()]
    if accented and 2 * len(list(filter(_OTHER_SCRIPT.search, accented))) >= len(spelt):
        return False
    ours, theirs = len(_ENGLISH.intersection(spelt)), len(_FOREIGN.intersection(spelt))
    if ours and ours >= theirs:
        return True
    content = [word for word in spelt if len(word) > 2 and word not in _FOREIGN]
    familiar = sum(english.frequency.get(word, 0) > FAMILIAR_FREQUENCY for word in content)
    unknown = sum(word not in english.frequency for word in content)
    if signs := theirs + len(accented):
        return not unknown or signs + len(content) - familiar <= max(familiar, 2)
    # With no sign of another language, a few unknown words may be names or typos.
    return unknown < 4 or unknown < 2 * (len(content) - unknown)
