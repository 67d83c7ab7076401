"""Modules as people write them, knowing nothing of dartboard."""

import lightning
import pytorch_lightning as pl
import torch
from torch import nn
from torch.nn import functional


class Plain(nn.Module):
    def __init__(self, input_size, num_classes, hidden=8):
        super().__init__()
        self.net = nn.Sequential(
            nn.Linear(input_size, hidden), nn.BatchNorm1d(hidden), nn.ReLU(), nn.Dropout(0.1)
        )
        self.head = nn.Linear(hidden, num_classes)

    def forward(self, x):
        return self.head(self.net(x))


class Squashed(nn.Module):
    def __init__(self, n_features=10):
        super().__init__()
        self.layer = nn.Linear(n_features, 1)

    def forward(self, x):
        return torch.sigmoid(self.layer(x)).squeeze()


class Recurrent(nn.Module):
    def __init__(self, input_dim, output_dim, batch_first=True):
        super().__init__()
        self.rnn, self.head = nn.LSTM(input_dim, 8, batch_first=batch_first), nn.Linear(8, output_dim)

    def forward(self, x):
        states, last = self.rnn(x)
        return self.head(states[:, -1]), last


class Attending(nn.Module):
    """Attends along the batch. Its head starts at zero, so that this shows only once it is trained."""

    def __init__(self, features, outputs):
        super().__init__()
        self.attention, self.head = nn.MultiheadAttention(features, 1), nn.Linear(features, outputs)
        nn.init.zeros_(self.head.weight)

    def forward(self, x):
        return self.head(self.attention(x, x, x)[0][:, -1])


class Whole(lightning.LightningModule):
    def __init__(self, in_features, n_classes, lr=0.05):
        super().__init__()
        self.save_hyperparameters()
        self.layer = nn.Linear(in_features, n_classes)

    def forward(self, x):
        return self.layer(x)

    def training_step(self, batch, batch_idx):
        x, y = batch
        loss = functional.cross_entropy(self(x), y)
        self.log("train_loss", loss)
        return {"loss": loss}

    def validation_step(self, batch, batch_idx):
        self.log("val_loss", functional.cross_entropy(self(batch[0]), batch[1], label_smoothing=0.1))

    def configure_optimizers(self):
        optimiser = torch.optim.Adam(self.parameters(), self.hparams.lr)
        plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(optimiser)
        return {"optimizer": optimiser, "lr_scheduler": plateau, "monitor": "val_loss"}


class OwnLoss(pl.LightningModule):
    """No optimiser and no validation_step."""

    def __init__(self, n_features, n_outputs, loss):
        super().__init__()
        self.layer, self.loss = nn.Linear(n_features, n_outputs), loss

    def forward(self, x):
        return self.layer(x)

    def training_step(self, batch):
        loss = self.loss(self(batch[0]), batch[1])
        self.log("own", loss, on_step=True, on_epoch=True)
        return loss


class OnlyOptimiser(lightning.LightningModule):
    def __init__(self, d_in, d_out):
        super().__init__()
        self.layer = nn.Linear(d_in, d_out)

    def forward(self, x):
        return self.layer(x)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.5)


class Manual(OnlyOptimiser):
    def __init__(self, d_in, d_out):
        super().__init__(d_in, d_out)
        self.automatic_optimization = False

    def training_step(self, batch, batch_idx):
        self.optimizers().zero_grad()
        self.manual_backward(functional.cross_entropy(self(batch[0]), batch[1]))
        self.optimizers().step()


class Injected(pl.LightningModule):
    """Is handed a built network, as in lightning-hydra-template."""

    def __init__(self, net, optimizer):
        super().__init__()
        self.net, self.optimizer = net, optimizer

    def forward(self, x):
        return self.net(x)

    def configure_optimizers(self):
        return self.optimizer(self.parameters())


class Bare(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(width))

    def forward(self, x):
        return x @ self.weight
