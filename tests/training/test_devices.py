"""Accelerators, without having one."""

import os
import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import dnl_lib
from dnl_lib import DnlError, devices
from dnl_lib.experiment.execution import finish
from dnl_lib.experiment.project import Project
from dnl_lib.models.modern import PatchScale
from dnl_lib.threads import Throttle

aten, META = torch.ops.aten, torch.device("meta")


class StrictAccelerator(TorchDispatchMode):
    """Makes `meta` refuse what CUDA or MPS would, and return made-up values to the CPU."""

    calls = 0

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        tensors = [t for t in tree_leaves((args, kwargs)) if isinstance(t, torch.Tensor)]
        if not (on_device := [t for t in tensors if t.is_meta]):
            return op(*args, **kwargs)
        self.calls += 1
        assert not any(t.dtype == torch.float64 for t in on_device), f"float64 in {op}"
        if op is aten._to_copy.default and str(kwargs.get("device")) == "cpu":
            return (torch.rand(args[0].shape) + 1).to(kwargs.get("dtype") or args[0].dtype)
        if op is aten._local_scalar_dense.default:
            return 1
        if op is not aten.copy_.default:
            assert all(t.is_meta or not t.ndim for t in tensors), f"mixed devices in {op}"
        return op(*args, **kwargs)


@pytest.fixture
def accelerator(monkeypatch):
    class Cast(torch.autocast):
        def __init__(self, kind, *_, **__):
            real.__init__(self, "cpu", enabled=False)

    def place(module, device):  # unlike `meta`, a real move keeps each parameter's identity
        for tensor in (*module.parameters(), *module.buffers()):
            moved = tensor.detach().to(device)
            torch.utils.swap_tensors(
                tensor,
                type(tensor)(moved, tensor.requires_grad)
                if isinstance(tensor, torch.nn.Parameter)
                else moved,
            )
        return module

    real = torch.autocast
    monkeypatch.setattr(torch, "autocast", Cast)  # it knows no `meta`, nor do fused optimisers
    for module in ("adam", "sgd"):
        monkeypatch.setattr(
            sys.modules[f"torch.optim.{module}"], "_device_dtype_check_for_fused", lambda *_: None
        )
    monkeypatch.setattr(devices, "pick_device", lambda: META)
    with StrictAccelerator() as mode:
        yield mode


RUNS = "geometry_vgg labels40_alexnet_12 labels13_2 labels4_1 siftflow_vgg_balanced_12"
RUNS += " voc_vgg nyu_d_n_dl nyu_chen kitti_d_n_al snow_direct_tuned modern"


def fit_score_and_predict(root, dataset, room, name, **changes):
    run = Project("gpu", root).runs[name]
    keys = {key: value for key, value in run.recipe.keys().items() if key != "network"}
    keys |= {"steps": 1, "batch": 2} | {"pretrained": False, "hidden": 64} | changes
    keys = {key: keys[key] for key in run.recipe.keys().keys() & keys.keys()}
    data = dataset(run.data.dataset, run.data.classes)
    model = dnl_lib.fit(run.recipe.network, data, validations=0, **keys)
    assert all(tensor.is_meta for tensor in model.state_dict().values())
    assert dnl_lib.evaluate(model, data, "val").values
    if model.spec.inputs == "rgb":
        assert dnl_lib.predict(room.image, model).preview()


@pytest.mark.parametrize("name", RUNS.split())
def test_training_scoring_and_prediction_stay_on_the_device(root, dataset, room, accelerator, name):
    fit_score_and_predict(root, dataset, room, name)
    assert accelerator.calls > 100


def test_so_do_cached_features(root, dataset, room, accelerator):
    fit_score_and_predict(root, dataset, room, "labels4_1", frozen=True, views=2)


def test_so_does_a_tied_network(root, dataset, room, accelerator):
    keys = {"tied": True, "coarse_weight": 0.4, "coarse_steps": 1, "steps": 2}
    fit_score_and_predict(
        root, dataset, room, "geometry_vgg_12", frozen=True, tuned_blocks=1, **keys
    )


@pytest.mark.parametrize(
    ("planted", "caught"),
    [
        (lambda t: t * torch.ones(t.shape[-1]), "mixed devices"),
        (lambda t: t.double().float(), "float64"),
    ],
)
def test_a_planted_fault_is_caught(root, dataset, room, accelerator, monkeypatch, planted, caught):
    forward = PatchScale.forward
    monkeypatch.setattr(
        PatchScale, "forward", lambda self, t, size: forward(self, planted(t), size)
    )
    with pytest.raises(AssertionError, match=caught):
        fit_score_and_predict(root, dataset, room, "modern")


@pytest.fixture
def pick(monkeypatch):
    """`pick_device` on a machine whose accelerator answers the probe with `behaviour`."""

    def pick(kind, behaviour, asked=""):
        honest = devices._probe(torch.device("cpu"))
        monkeypatch.setenv("DNL_DEVICE", asked)
        monkeypatch.setattr(devices, "_accelerator_at_hand", lambda: kind)
        monkeypatch.setattr(
            devices, "_probe", lambda d: honest if d.type == "cpu" else behaviour(honest)
        )
        for name in ("init", "set_device", "current_device"):
            monkeypatch.setattr(torch.cuda, name, lambda *_: 0)
        for name in ("benchmark", "allow_tf32"):
            monkeypatch.setattr(torch.backends.cudnn, name, getattr(torch.backends.cudnn, name))
        return devices.pick_device.__wrapped__().type

    return pick


def no_kernel(_):
    raise RuntimeError(
        "CUDA error: no kernel image is available for execution on the device\nMore."
    )


def test_a_sound_accelerator_is_used_and_float32_means_float32(pick):
    assert pick("mps", lambda right: right) == "mps"
    assert pick("cuda", lambda right: right) == "cuda" and not torch.backends.cudnn.allow_tf32
    assert pick("cuda", no_kernel, asked=" CPU") == "cpu"


@pytest.mark.parametrize(
    ("kind", "behaviour", "said"),
    [("mps", lambda right: 3 * right, "gradients"), ("cuda", no_kernel, "whl/cu126")],
)
def test_a_faulty_one_gives_way_to_the_cpu_unless_it_was_asked_for(
    pick, capsys, kind, behaviour, said
):
    assert pick(kind, behaviour) == "cpu"
    [line] = capsys.readouterr().err.splitlines()
    assert said in line
    with pytest.raises(DnlError, match=said):
        pick(kind, behaviour, asked=kind)


def test_mps_never_gets_channels_last():
    assert devices._layout(torch.device("mps")) == torch.contiguous_format


@pytest.mark.skipif(torch.accelerator.is_available(), reason="needs a machine with no GPU")
def test_a_card_that_torch_cannot_use_stops_the_gpu_profile(checkout, dnl, tmp_path, monkeypatch):
    project = checkout({"accelerator": True}, a={})
    (tmp_path / "nvidia-smi").touch(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    done = dnl("job", "--profile", "test")
    assert done.returncode == 1 and "pip install" in done.stderr and "needs a GPU" in done.stderr
    monkeypatch.setenv("DNL_DEVICE", "cpu")
    finish(project, project.run("a"))
    assert project.archive.published("a").exists()


def test_threads_give_way_to_other_processes_and_come_back(monkeypatch):
    clock, count = [0, 0], [8]
    monkeypatch.delenv("OMP_NUM_THREADS")
    monkeypatch.setattr(Throttle, "_sample", staticmethod(lambda: tuple(clock)))
    monkeypatch.setattr("dnl_lib.threads.time", SimpleNamespace(monotonic=lambda: clock[0]))
    monkeypatch.setattr(torch, "get_num_threads", lambda: count[-1])
    monkeypatch.setattr(torch, "set_num_threads", count.append)
    throttle = Throttle()

    def after_a_second_with(free_cores):
        clock[:] = clock[0] + 1, clock[1] + free_cores
        throttle()
        return count[-1]

    assert [after_a_second_with(free) for free in (16, 5.1, 0.2, 16)] == [8, 5, 1, 8]
    torch.set_num_threads(2)
    assert after_a_second_with(16) == 2
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert after_a_second_with(0) == 2


def test_normals_leave_threads_and_forking_alone(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    program = """
import numpy as np, torch, dnl_lib
def fit(_): return dnl_lib.normals_from_depth(np.ones((480, 640)), (500, 500, 320, 240))[1].sum()
fit(0)
from torch.utils.data import DataLoader
loader = DataLoader([0], collate_fn=fit, num_workers=1, multiprocessing_context="fork")
print(torch.get_num_threads(), *loader)
"""
    assert (
        subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout
        == "1 307200\n"
    )
