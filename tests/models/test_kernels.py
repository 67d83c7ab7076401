import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from dartboard.models.kernels import VECTOR, exp, multiply
from dartboard.models.sequence.recurrence import last_state


@settings(max_examples=30, deadline=None)
@given(st.integers(1, 20), st.integers(0, 20), st.integers(1, 3), st.booleans(), st.booleans())
def test_products_are_numpys_and_write_nothing_else(rows, depth, vectors, turned, add):
    generator, columns = np.random.default_rng(0), vectors * VECTOR
    left, right, around = (
        generator.standard_normal(shape, np.float32)
        for shape in ((rows, depth), (depth, columns), (rows + 9, columns))
    )
    expected = around.copy()
    expected[1 : rows + 1] = left @ right + add * around[1 : rows + 1]
    multiply(np.asfortranarray(left) if turned else left, right, around[1 : rows + 1], add)
    np.testing.assert_allclose(around, expected, atol=1e-5)


def test_exp_is_right_to_single_precision():
    x = np.linspace(-40, 40, 999, dtype=np.float32)
    np.testing.assert_allclose([exp(each) for each in x], np.exp(x.astype(float)), rtol=3e-6)


@pytest.mark.parametrize(
    ("steps", "count", "features", "hidden"), [(1, 1, 1, 16), (30, 101, 1, 32), (9, 48, 7, 64)]
)
def test_an_lstms_last_state_and_its_gradients_are_torchs(steps, count, features, hidden):
    torch.manual_seed(0)
    lstm, windows = torch.nn.LSTM(features, hidden), 3 * torch.randn(steps, count, features)
    slopes = list(torch.randn(2, 1, count, hidden))
    ours, theirs = (
        (*state, *torch.autograd.grad(state, list(lstm.parameters()), slopes))
        for state in (last_state(lstm, windows), lstm(windows)[1])
    )
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)
    with torch.no_grad():
        assert torch.equal(last_state(lstm, windows[:, -1:])[0], ours[0][:, -1:])
