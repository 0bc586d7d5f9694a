"""On a real GPU: answers match the CPU's, and models move between the two. Skipped without one."""

import pytest
import torch

import gmm_torch as gm
from gmm_torch.alignment import Aligner, refilm
from gmm_torch.geometry import Sphere, SphereNormal, expm, karcher_mean, logm_ex
from gmm_torch.geometry.mixture import fit_mixtures
from gmm_torch.kernels import assign, dtw

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")]
GPU = "cuda"

JOBS = {
    "assign": lambda x: assign(x),
    "assign masked": lambda x: assign(x, x[..., 0] < 1, x[:, 0] < 0),
    "dtw": lambda x: dtw(x[:200], lengths_a=x[:200, :, 0].argmax(1) + 1, band=3),
    "dtw paths": lambda x: dtw(x[:9].double(), x[9:30].double(), path=True),
    "expm": lambda x: expm(0.5 * x[..., :3, :3]),
    "logm": lambda x: logm_ex(expm(0.3 * x[..., :3, :3].double())),
    "mean": lambda x: karcher_mean(Sphere(), Sphere().projx(x + 2), steps=10, tolerance=0),
    "density": lambda x: SphereNormal(Sphere().projx(x[0]), x[1, :, 0].exp()).log_prob(Sphere().projx(x)),
    "mixtures": lambda x: fit_mixtures(x.mT[:50, :, :2].double(), 2, ridge=0.1).means,
}


def same(found, expected, tolerance=1e-4):
    torch.testing.assert_close(found, expected, atol=tolerance, rtol=tolerance, check_device=False)


@pytest.mark.parametrize("name", JOBS)
def test_kernels_and_geometry_match_the_cpu(name):
    x = torch.randn(5000, 11, 22)
    same(JOBS[name](x.to(GPU)), JOBS[name](x))


@pytest.mark.parametrize("name", ["assign", "assign masked", "dtw", "expm", "logm"])
def test_kernels_keep_to_torchs_stream_and_never_wait(name):
    x = torch.randn(5000, 11, 22, device=GPU)
    expected = JOBS[name](x)
    torch.cuda.synchronize()
    torch.cuda.set_sync_debug_mode("error")
    try:
        with torch.cuda.stream(torch.cuda.Stream()):
            found = JOBS[name](x.clone())
    finally:
        torch.cuda.set_sync_debug_mode("default")
    torch.cuda.synchronize()
    same(found, expected)


@pytest.mark.parametrize("method", ["DTIM", "DrivingForce", "Generative", "NACC"])
def test_a_model_fitted_on_the_gpu_answers_alike_on_the_cpu(method, tmp_path):
    clips = gm.simulate(40)
    model = getattr(gm, method)(**{} if method == "NACC" else {"steps": 10})
    model = gm.fit(model, clips.to(GPU), progress=False)
    gm.save(model, tmp_path / "model.ckpt")
    there, here = (gm.load(tmp_path / "model.ckpt", device).predict(clips) for device in (GPU, "cpu"))
    answers = [name for name in ("probabilities", "participation") if getattr(here, name) is not None]
    for name in answers:
        assert getattr(there, name).device.type == GPU
        assert (getattr(there, name).cpu() - getattr(here, name)).abs().mean() < 0.01
    assert answers


@pytest.mark.parametrize("correspondence", ["ids", "unknown"])
def test_alignment_finds_a_planted_camera(correspondence):
    source, target = (each.to(GPU) for each in refilm(gm.simulate(4), Aligner()))
    found = gm.align(source, target, correspondence=correspondence)
    assert found.matrix.device.type == GPU
    assert found.residual.median() < 1


def test_search_scores_match_the_cpu():
    clips = gm.simulate(60)
    there, here = (gm.search(each[:3], each) for each in (clips.to(GPU), clips))
    same(there.score, here.score, 1e-2)
