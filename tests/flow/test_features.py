import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from guard.flow.features import FEATURES, Geometry
from guard.flow.frames import RANK, fit_frames, transport, window_at, windows
from guard.flow.validator import Validator, pool
from guard.model.anatomy import Norm

WIDTH = 40
seeds = st.integers(0, 2**31)


def scene(seed, depth, centred, tokens=3):
    """Random frames, norms and states."""
    torch.manual_seed(seed)
    frames = torch.linalg.qr(torch.randn(len(windows(depth)), WIDTH, RANK)).Q
    norms = [Norm(1 + 0.3 * torch.randn(WIDTH), torch.randn(WIDTH), 1e-5, centred) for _ in range(depth + 1)]
    attention, mlp = torch.randn(2, depth, tokens, WIDTH) + 0.2
    residuals = torch.cat([3 * torch.randn(1, tokens, WIDTH), attention + mlp]).cumsum(0)
    return frames, norms, (residuals, attention, mlp)


def by_definition(frames, norms, residuals, attention, mlp, centre, shifted):
    """One token's features, with the norm's Jacobian from autograd and nothing folded."""
    depth, j = len(mlp), window_at(len(mlp))
    h = [(norm if shifted else norm.unshifted)(x) for norm, x in zip(norms, residuals, strict=True)]
    rows, sideways = [], []
    for b in range(depth):
        frame, x, o, m = frames[j[b + 1]], residuals[b], attention[b], mlp[b]
        left, _, right = torch.linalg.svd(frame.T @ frames[j[b]])
        before, after = left @ right @ frames[j[b]].T @ h[b], frame.T @ h[b + 1]
        start, middle, end = (torch.func.jacrev(norms[b + 1])(x + alpha * (o + m)) for alpha in (0, 0.5, 1))
        q_o, q_m = (frame.T @ (start + 4 * middle + end) @ v / 6 for v in (o, m))
        q, heading = q_o + q_m, after / after.norm()
        across = [(v - (v @ heading) * heading).norm() for v in (q_o, q_m, q)]
        sideways.append([across[0] / across[2], across[1] / across[2]])
        angle = torch.arccos(heading @ before / before.norm())
        ratio = (q - frame.T @ end @ (o + m)).norm() / q.norm()
        lengths = [v.norm() for v in (after - before, after - before - centre[b], q_o, q_m, q)]
        rows.append([*lengths[:2], angle, *lengths[2:], ratio])
    projectors = frames @ frames.mT
    drift = sum(
        ((projectors[n + 1] - projectors[n]) @ h[window[-1]]).norm() / h[window[-1]].norm()
        for n, window in enumerate(windows(depth)[:-1])
    )
    return torch.tensor([[*row, *torch.tensor(sideways).quantile(0.5, 0), drift] for row in rows])


@pytest.mark.parametrize(("depth", "centred", "shifted"), [(3, False, False), (14, False, False), (13, True, True)])
def test_features_equal_their_definitions(depth, centred, shifted):
    frames, norms, states = scene(0, depth, centred)
    centre = torch.randn(depth, RANK)
    features = Geometry(frames, norms, centre, keep_shift=shifted).motion(*states).features
    expected = by_definition(frames, norms, *(part[:, 1] for part in states), centre, shifted)
    assert features.shape == (3, depth, len(FEATURES))
    torch.testing.assert_close(features[1], expected, rtol=1e-3, atol=1e-4)


@settings(max_examples=25)
@given(seeds, st.integers(1, 20), st.booleans())
def test_rotating_each_frame_changes_no_feature(seed, depth, centred):
    frames, norms, states = scene(seed, depth, centred)
    turns = torch.linalg.qr(torch.randn(len(frames), RANK, RANK)).Q
    centre = torch.randn(depth, RANK)
    turned_centre = (centre[:, None] @ turns[window_at(depth)[1:]])[:, 0]
    plain = Geometry(frames, norms, centre).motion(*states).features
    turned = Geometry(frames @ turns, norms, turned_centre).motion(*states).features
    torch.testing.assert_close(turned, plain, rtol=5e-3, atol=1e-3)


@given(seeds, st.floats(1, 1e4), st.booleans())
def test_a_state_s_length_is_bounded_by_the_gains(seed, scale, centred):
    _, (norm, _), _ = scene(seed, 1, centred)
    length = norm.unshifted(scale * torch.randn(WIDTH)).norm() / math.sqrt(WIDTH)
    assert norm.gain.abs().min() * 0.999 <= length <= norm.gain.abs().max() * 1.001


def test_windows_start_every_four_blocks_and_at_the_last_that_fits():
    assert [window.start for window in windows(30)] == [0, 4, 8, 12, 16, 20, 22]
    assert windows(5) == [range(5)]
    assert window_at(12) == [0] * 4 + [1] * 9


def test_transport_keeps_a_vector_that_both_frames_hold():
    frame = scene(0, 1, False)[0][0]
    other = frame @ torch.linalg.qr(torch.randn(RANK, RANK)).Q
    coordinates = torch.randn(RANK)
    torch.testing.assert_close(other @ transport(frame, other) @ coordinates, frame @ coordinates, atol=1e-4, rtol=0)


def test_a_frame_spans_the_directions_in_which_tokens_compete():
    basis = scene(0, 1, False)[0][0]
    rows = torch.randn(200, RANK) @ basis.T + torch.randn(WIDTH)
    (frame,) = fit_frames(rows, torch.rand(4, 5, 200).argsort()[..., :33])
    torch.testing.assert_close(frame @ frame.T, basis @ basis.T, atol=1e-4, rtol=0)


def test_length_alone_does_not_raise_the_pooled_score():
    logits = Validator(depth=6)(torch.rand(5, 6, len(FEATURES))).flatten()
    torch.testing.assert_close(pool(logits.repeat(20)), pool(logits))
