"""Two processes on loopback, each with two devices, get what one process gets on one device."""

import json
import socket
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

import shockjax
from shockjax.core.devices import even_parts, join, use_cores
from tests.helpers import made
from tests.test_loop import curve, trained


def at_random(obs, key):
    return jax.random.uniform(key, (20,))


def results(folder, backend="jax"):
    env = made("tiny", backend=backend)
    scenarios = shockjax.stack([env.episode(number) for number in range(5)])  # which four devices cannot share evenly
    played = shockjax.rollout(env, at_random, scenarios, jax.random.key(0), everywhere=True)
    policies = trained(folder, seeds=2)[-1].policies
    return {"returns": played.returns.tolist(), "policies": np.array(policies).tolist(), "devices": jax.device_count()}


def test_two_processes_play_and_train_as_one_does(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        coordinator = f"127.0.0.1:{free.getsockname()[1]}"
    command = [sys.executable, "-m", "tests.test_devices", tmp_path / "two", coordinator]
    workers = [subprocess.Popen([*command, n], cwd=Path(__file__).parents[1], stdout=subprocess.PIPE) for n in "01"]
    try:
        alone = results(tmp_path / "one", "numpy")
        first, second = (json.loads(worker.communicate(timeout=300)[0].splitlines()[-1]) for worker in workers)
    finally:
        for worker in workers:
            worker.kill()
    assert first == second and first["devices"] == 4
    for name in ("returns", "policies"):
        np.testing.assert_allclose(first[name], alone[name], rtol=1e-5)
    assert curve(tmp_path / "two", "seed", "steps") == curve(tmp_path / "one", "seed", "steps")


def test_a_batch_takes_as_many_devices_as_divide_it():
    assert [even_parts(8, most) for most in (1, 3, 7, 64)] == [1, 2, 4, 8]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: join("127.0.0.1", 2, 0), "host:port"),
        (lambda: join("127.0.0.1:1", 2, 2), "numbered from 0 to 1"),
        (lambda: use_cores(0), "from 1 to"),
        (lambda: use_cores(jax.local_device_count() + 1), "started already"),
    ],
)
def test_bad_meetings_are_refused(call, message):
    with pytest.raises(shockjax.InputError, match=message):
        call()


if __name__ == "__main__":
    use_cores(2)
    join(sys.argv[2], 2, int(sys.argv[3]))
    print(json.dumps(results(Path(sys.argv[1]))))
