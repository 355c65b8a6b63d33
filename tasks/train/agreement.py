"""How typical each caption is of its clip."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray


def agreement(captions: pd.DataFrame) -> NDArray[np.float64]:
    """Return each caption's summed TF-IDF cosine to its clip's others, by words and word pairs."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    vectors = TfidfVectorizer(token_pattern=r"\S+", ngram_range=(1, 2)).fit_transform(
        captions["text"]
    )
    terms = vectors.tocoo()
    clips = pd.factorize(captions["clip_id"])[0][terms.row]
    in_clip = pd.Series(terms.data).groupby([clips, terms.col]).transform("sum").to_numpy()
    shared = np.bincount(terms.row, terms.data * (in_clip - terms.data), len(captions))
    return shared.astype(np.float64)
