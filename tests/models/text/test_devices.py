"""Several devices, with two CPU processes standing in for GPUs."""

import tiny_checkpoints as tiny
from planted_texts import planted

from dartboard.models.text.pretraining import Pretraining
from dartboard.models.text.transformer import TransformerClassifier

TINY, TWO = (
    tiny.SIZES | {"embedding_size": 24, "initializer_range": 0.05},
    {"accelerator": "cpu", "devices": 2},
)
X, Y = planted(160)


def test_fine_tuning_brings_back_what_the_processes_learnt():
    model = TransformerClassifier(
        architecture=TINY, epochs=6, learning_rate=0.005, trainer=TWO, random_state=0
    )
    assert model.fit(X, Y).score(*planted(100, seed=1)) > 0.9
    assert len(model.outputs_.curves["loss"]) == 6


def test_pretraining_learns_and_is_scored(tmp_path):
    settings = Pretraining(None, TINY, 32, 4, 16, 0.005, 0.1, 0.01, 0.15, TWO, 0)
    curves = settings.run(sorted(set(X)), tmp_path / "state.ckpt")[1].curves
    assert curves["loss"][-1] < curves["loss"][0] and len(curves["valid_loss"]) == 4
