"""On one real Ray cluster, which stays on loopback."""

import os
from pathlib import Path
from uuid import uuid4

import pytest
import torch

from guard.errors import GuardError, InputError
from guard.lens import Lens, Workers
from guard.model.loading import load_model
from guard.ray_workers import _PATCHED_INTERNALS, _connected, _resources_of_each, map_shards
from tests.lens.material import gentle_model, saved, texts


@pytest.fixture(scope="module")
def ray():
    with _connected(Workers(2)) as ray:
        yield ray


def test_a_private_cluster_is_on_loopback_and_lacks_the_process_that_calls_out(ray):
    assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]
    node = ray._private.worker.global_worker.node
    assert "raylet" in node.all_processes
    assert "dashboard" not in node.all_processes
    assert not Path(node.get_logs_dir_path(), "dashboard.log").exists()


def test_each_worker_loads_once_and_each_shard_is_done_once(ray):
    def work(loaded, shard):
        return loaded, os.getpid(), shard * shard

    outcomes = dict(map_shards(uuid4, work, range(6), Workers(2)))
    assert [outcomes[index][2] for index in range(6)] == [0, 1, 4, 9, 16, 25]
    assert len({outcome[:2] for outcome in outcomes.values()}) == 2


def test_a_workers_error_arrives_as_itself_and_its_death_as_one_line(ray):
    with pytest.raises(InputError, match=r"^Cannot run on 0 workers"):
        list(map_shards(lambda: Workers(0), lambda loaded, shard: shard, [1], Workers(1)))
    with pytest.raises(GuardError, match="worker stopped"):
        list(map_shards(int, lambda loaded, shard: os._exit(1), [1], Workers(1)))


def test_a_fit_over_two_workers_equals_a_fit_in_one_process(ray, tmp_path, monkeypatch):
    loaded = load_model(str(saved(gentle_model(), tmp_path / "model")), dtype="float32")
    fits = []
    for name, workers in {"spread": Workers(2), "alone": None}.items():
        monkeypatch.setenv("GUARD_CACHE", str(tmp_path / name))
        fits.append(Lens.fit(*loaded, method="exact", corpus=texts(0, 1, 2), workers=workers).matrices.values)
    torch.testing.assert_close(*fits)


@pytest.mark.parametrize("internal", _PATCHED_INTERNALS)
def test_ray_is_not_started_if_an_internal_that_keeps_it_private_has_moved(monkeypatch, internal):
    monkeypatch.setattr("ray.is_initialized", lambda: False)
    monkeypatch.setattr("ray.init", lambda *arguments, **options: pytest.fail("Ray was started"))
    monkeypatch.delattr(internal)
    with pytest.raises(GuardError, match=f"not started: this version has no {internal}"):
        list(map_shards(int, max, [1], Workers(1)))


def test_workers_ask_only_for_what_the_cluster_can_give_them_all():
    assert _resources_of_each([{"CPU": 8}, {"CPU": 4}], 2) == {"num_cpus": 4}
    assert _resources_of_each([{"CPU": 8}, {"CPU": 4, "GPU": 2}], 2)["num_gpus"] == 1
    with pytest.raises(InputError, match="2 cores"):
        _resources_of_each([{"CPU": 2}], 3)
    with pytest.raises(InputError, match="1 GPUs"):
        _resources_of_each([{"CPU": 8, "GPU": 1}], 2)
