"""A linear layer in seven half-size products instead of eight.

Predicting on a CPU is nine tenths matrix products that already run at the processor's peak, so only less
arithmetic can speed it up. The results differ from torch's by rounding alone.
"""

import torch
from torch import Tensor, nn

SMALLEST_SIDE = 768
"""Below this, the extra additions cost more than the product that they save."""


def linear(layer: nn.Linear, x: Tensor) -> Tensor:
    """`layer(x)`, by one level of Winograd's form of Strassen's algorithm where that is quicker."""
    sides = layer.weight.shape
    if (
        torch.is_grad_enabled()
        or not x.is_cpu
        or min(len(x), *sides) < SMALLEST_SIDE
        or any(n % 2 for n in sides)
    ):
        return layer(x)
    out, even = x.new_empty(len(x), layer.out_features), len(x) // 2 * 2
    out[even:] = layer(x[even:])
    (a11, a12, a21, a22), (b11, b12, b21, b22), (c11, c12, c21, c22) = (
        [quarter for half in matrix.chunk(2) for quarter in half.chunk(2, dim=1)]
        for matrix in (x[:even], layer.weight.T, out[:even])
    )
    left_bias, right_bias = layer.bias.chunk(2)
    s1, t1 = a21 + a22, b12 - b11
    s2, t2 = s1 - a11, b22 - t1
    torch.mm(a11, b11, out=c12)
    torch.add(c12, left_bias, out=c11).addmm_(a12, b21)
    torch.addmm(c12.addmm_(s2, t2), a11 - a21, b22 - b12, out=c21)
    torch.addmm(right_bias, s1, t1, out=c22)
    c12.add_(c22).addmm_(a12 - s2, b22)
    c22.add_(c21)
    c21.add_(left_bias).addmm_(a22, b21 - t2)
    return out
