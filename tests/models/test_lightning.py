import signal

import pytest
import pytorch_lightning as pl
import torch
from pytorch_lightning.callbacks import EarlyStopping

from dartboard.errors import DartboardError
from dartboard.models.lightning import train
from dartboard.models.protocol import epoch_listener

X = torch.linspace(-1, 1, 16)[:, None]
BATCHES = torch.utils.data.DataLoader(
    [(X[::2], 3 * X[::2]), (X[1::2], 3 * X[1::2])], batch_size=None, generator=torch.Generator()
)


class Line(pl.LightningModule):
    def __init__(self, rate=0.5, dropout=0.0, interrupt_at=None):
        super().__init__()
        torch.manual_seed(0)
        self.net = torch.nn.Sequential(torch.nn.Dropout(dropout), torch.nn.Linear(1, 1))
        self.rate, self.interrupt_at = rate, interrupt_at

    def training_step(self, batch):
        if self.global_step == self.interrupt_at:
            raise KeyboardInterrupt
        return torch.nn.functional.mse_loss(self.net(batch[0]), batch[1])

    def validation_step(self, batch):
        self.log("valid_loss", 1.0)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=self.rate, momentum=0.1)


def test_learns_quietly_and_tells_the_listener(capfd, tmp_path):
    heard, line = [], Line()
    token = epoch_listener.set(lambda epoch, loss: heard.append((epoch, loss)))
    outputs = train(line, BATCHES, epochs=12)
    epoch_listener.reset(token)
    assert line.net[1].weight.item() == pytest.approx(3, abs=0.01)
    assert heard == list(enumerate(outputs.curves["loss"])) and len(heard) == 12
    assert not line.training
    assert capfd.readouterr() == ("", "") and not list(tmp_path.iterdir())


def test_early_stopping_sees_logged_values():
    stop = EarlyStopping("valid_loss", patience=2)
    outputs = train(Line(), BATCHES, epochs=50, valid_batches=BATCHES, callbacks=[stop])
    assert outputs.curves["valid_loss"] == [1, 1, 1]


def test_an_interrupted_fit_resumes_to_the_same_weights(tmp_path):
    whole = Line(dropout=0.3)
    expected = train(whole, BATCHES, epochs=5)
    handler = signal.getsignal(signal.SIGINT)
    with pytest.raises(KeyboardInterrupt):
        train(Line(dropout=0.3, interrupt_at=5), BATCHES, epochs=5, checkpoint=tmp_path / "last.ckpt")
    assert signal.getsignal(signal.SIGINT) is handler
    resumed = Line(dropout=0.3, interrupt_at=0)  # Starting again would be interrupted.
    assert train(resumed, BATCHES, epochs=5, checkpoint=tmp_path / "last.ckpt") == expected
    assert resumed.net[1].weight.item() == whole.net[1].weight.item()
    (tmp_path / "last.ckpt").write_bytes((tmp_path / "last.ckpt").read_bytes()[:-99])
    assert train(Line(dropout=0.3), BATCHES, epochs=5, checkpoint=tmp_path / "last.ckpt") == expected


def test_divergence_is_named():
    with pytest.raises(DartboardError, match="diverged"):
        train(Line(rate=1e12), BATCHES, epochs=5)
