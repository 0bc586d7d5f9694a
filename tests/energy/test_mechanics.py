from math import pi

import numpy as np
import pytest
import torch
from dtaidistance import dtw_ndim
from scipy.signal import savgol_filter
from scipy.stats import studentized_range

from gmm_torch.clips import Clips
from gmm_torch.energy import (
    Damped,
    Gravity,
    Spring,
    energies,
    examples,
    s_distances,
    signature_distances,
    tukey,
    velocities,
)
from gmm_torch.errors import InputError

STEP = 0.005
TIME = STEP * torch.arange(401, dtype=torch.float64)


def track(*coordinates):
    return torch.stack(coordinates, -1)[None, None]


def test_velocities_are_savitzky_golay_slopes():
    positions = torch.randn(2, 3, 20, 2, dtype=torch.float64)
    found = velocities(positions, torch.ones(2, 3, 20, dtype=torch.bool))
    expected = savgol_filter(positions.numpy(), 7, 2, deriv=1, axis=2)
    np.testing.assert_allclose(found[:, :, 3:-3], expected[:, :, 3:-3], atol=1e-12)


def test_velocities_are_exact_across_gaps_under_constant_acceleration():
    time = torch.arange(30.0, dtype=torch.float64)
    mask = (time % 5 != 2)[None, None]
    found = velocities(track(time**2, -time).where(mask[..., None], 999), mask)
    torch.testing.assert_close(found[mask], track(2 * time, -torch.ones_like(time))[mask])


@pytest.mark.parametrize("up", [True, False])
def test_a_projectile_conserves_energy_in_three_dimensions(up):
    height = 1 + 4 * TIME - 9.8 * TIME**2 / 2
    found = energies(track(3 * TIME, 0 * TIME, height if up else -height), Gravity(9.8, up), 2.0, step=STEP)
    torch.testing.assert_close(found.signature, torch.full_like(found.signature, 25 + 2 * 9.8))


@pytest.mark.parametrize("drag", [0, 0.8])
def test_an_oscillator_conserves_energy_with_the_work_of_drag(drag):
    rate = (4 - drag**2 / 4) ** 0.5
    x = (-drag * TIME / 2).exp() * ((rate * TIME).cos() + drag / (2 * rate) * (rate * TIME).sin())
    potential = Damped(4, drag=drag) if drag else Spring(4)
    np.testing.assert_allclose(energies(track(x), potential, step=STEP).signature, 2, rtol=1e-3)


def test_the_action_under_a_constant_force_has_its_closed_form():
    found = energies(track(TIME + TIME**2 / 2), lambda state: -state.positions[..., 0], step=STEP)
    assert found.action().item() == pytest.approx(23 / 3, rel=1e-4)


def test_action_adds_over_time_and_objects():
    positions = torch.randn(2, 3, 23, 2, dtype=torch.float64).cumsum(2)
    found = energies(positions, "gravity")
    torch.testing.assert_close(found.action(5).sum(-1), found.action())
    torch.testing.assert_close(found.action().sum(1), torch.trapezoid(found.lagrangian.sum(1)))
    torch.testing.assert_close(found.action()[:, 1:], energies(positions[:, 1:], "gravity").action())


def test_kinetic_energy_survives_rigid_motions_but_not_a_stretch():
    positions = torch.randn(1, 2, 15, 2, dtype=torch.float64).cumsum(2)
    turn = torch.linalg.qr(torch.randn(2, 2, dtype=torch.float64)).Q
    torch.testing.assert_close(energies(positions @ turn + 1e5).kinetic, energies(positions).kinetic)
    along = track(TIME, 0 * TIME)
    torch.testing.assert_close(energies(along * torch.tensor([2, 1])).kinetic, 4 * energies(along).kinetic)


def test_the_s_distance_cannot_tell_a_line_from_a_circle():
    shapes = torch.cat([track(TIME, 0 * TIME), track(TIME.cos(), TIME.sin()), track(2 * TIME, 0 * TIME)])
    action = energies(shapes, step=STEP).action()[:, 0]
    np.testing.assert_allclose(s_distances(action[:1], action), [[0, 0, 3]], atol=1e-3)


def test_mass_comes_from_the_area_of_boxes():
    positions = track(TIME, TIME)
    boxes = Clips(positions, sizes=torch.tensor([2.0, 3]).expand_as(positions))
    torch.testing.assert_close(energies(boxes, mass="size").kinetic, 6 * energies(boxes).kinetic)
    with pytest.raises(InputError, match="width and height"):
        energies(Clips(positions), mass="size")


def test_contour_signatures_are_warped_as_one_series():
    a, b = torch.rand(1, 4, 9, dtype=torch.float64), torch.rand(1, 4, 12, dtype=torch.float64)
    expected = dtw_ndim.distance(a[0].T.numpy(), b[0].T.numpy())
    assert signature_distances(a, b).item() == pytest.approx(expected)


def test_gradients_reach_positions_and_constants():
    positions = torch.randn(2, 2, 8, 2, dtype=torch.float64, requires_grad=True)
    mask, drag = torch.rand(2, 2, 8) > 0.2, torch.tensor(0.3, dtype=torch.float64, requires_grad=True)

    def outputs(positions, drag):
        found = energies(Clips(positions, mask), Damped(drag=drag))
        return found.action(3), signature_distances(found.signature[:1], found.signature[1:])

    assert torch.autograd.gradcheck(outputs, (positions, drag), fast_mode=True)


def test_the_following_cars_are_coupled():
    action = energies(examples.three_cars()).action()[0]
    distances = s_distances(action, action)
    assert 10 * distances[0, 1] < min(distances[0, 2], distances[1, 2])


def test_the_box_takes_its_energy_from_one_walker_to_the_other():
    clips, mass = examples.box_exchange()
    found = energies(clips, mass=mass)
    np.testing.assert_allclose(found.hamiltonian[0, :, [0, -1]], [[0.65, 0.5], [0.5, 0.65]], rtol=1e-5)
    np.testing.assert_allclose(found.signature, 1.15, rtol=1e-5)


@pytest.mark.parametrize(("groups", "freedom"), [(2, 4), (39, 152), (5000, 188)])
def test_the_studentised_range_equals_scipys(groups, freedom):
    expected = studentized_range.sf(tukey.studentised_range(0.05, groups, freedom), groups, freedom)
    assert expected == pytest.approx(0.05, abs=2e-3)


def test_tukeys_gate_holds_its_level_and_finds_a_real_difference():
    stretches = (0.3 * torch.randn(2000, 39, 5) + torch.randn(2000, 1, 5) / pi).exp()

    def passed(stretches):
        return stretches.mean(-1) < tukey.threshold(stretches.mean(-1), stretches, 39, 0.05)[:, None]

    assert passed(stretches).any(1).float().mean() < 0.05
    stretches[:, :12] /= 6
    assert passed(stretches)[:, :12].float().mean() > 0.95 and passed(stretches)[:, 12:].sum() < 10
