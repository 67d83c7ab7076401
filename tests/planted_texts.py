"""Short Korean texts whose class is set by one word."""

import numpy as np

FILLER = ["회사", "이사회", "결정", "공시", "주식", "계약", "분기", "보고", "변경", "예정"]
SIGNS = [["증가", "흑자"], ["횡령", "적자"]]


def planted(n, positive=0.5, seed=0):
    random = np.random.default_rng(seed)
    y = (random.random(n) < positive).astype(int)
    texts = [
        " ".join(
            random.permutation([*random.choice(FILLER, random.integers(2, 6)), random.choice(SIGNS[label])])
        )
        for label in y
    ]
    return np.array(texts, dtype=object), y
