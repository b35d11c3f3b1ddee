"""Files past a limit are refused by that limit, in a process with little memory and time to spare."""

import io
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import shockjax
from tests.helpers import DATA, network_json

SPARE_BYTES, SPARE_SECONDS = 300 << 20, 60


def npy(shape, dtype="<f8", version=1):
    write = getattr(np.lib.format, f"write_array_header_{version}_0")
    write(header := io.BytesIO(), {"descr": dtype, "fortran_order": False, "shape": shape})
    return header.getvalue()


def scenario_with(name, start, zeros=0, method=zipfile.ZIP_DEFLATED, declared=None):
    """A stored scenario, in which one array is these bytes and then so many megabytes of zeros."""
    packed = io.BytesIO()
    with zipfile.ZipFile(DATA / "scenario-v1.npz") as sound, zipfile.ZipFile(packed, "w", method, True, 1) as zipped:
        for other in set(sound.namelist()) - {f"{name}.npy"}:
            zipped.writestr(other, sound.read(other))
        with zipped.open(f"{name}.npy", "w") as member:
            member.writelines([start, *[bytes(1 << 20)] * zeros])
        zipped.filelist[-1].file_size = declared or zipped.filelist[-1].file_size
    return packed.getvalue()


def many_arrays():
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as zipped:
        for number in range(10_001):
            zipped.writestr(str(number), b"")
    return packed.getvalue()


def network_with(**entries):
    return json.dumps(network_json("tiny") | entries)


def keys(value):
    return dict.fromkeys(map(str, range(400_000)), value)


def nested(depth):
    return "[" * depth + "]" * depth


SINK = {"id": "shop", "type": "sink", "region": "TW"}
ALIASES = "a0: &a0 [1]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 30))
CASES = {  # the reader, the file or its size, and what the refusal says
    "long JSON": ("network", lambda: 5 << 30, "limit of 32 MB"),
    "many values": ("network", lambda: "[" + "[]," * 10**7 + "0]", "1,000,000 values"),
    "many faults": ("network", lambda: network_with(initial_state={"stock": [{}] * 400_000}), "stock/0/node"),
    "many markets": ("network", lambda: network_with(nodes=[SINK | {"sink": {"demand": keys({})}}]), "demand/0/dbar"),
    "many keys": ("network", lambda: network_with(**keys(0)), "400,000 faults"),
    "deep JSON": ("network", lambda: network_with(routing_table=[{"a": json.loads(nested(500))}]), "32 levels"),
    "deeper JSON": ("generator", lambda: nested(10**5), "32 levels"),
    "many weeks": ("network", lambda: network_with(T=10**9), "520"),
    "long past": ("generator", lambda: '{"past_weeks": 1000000000}', "20000"),
    "high rates": ("generator", lambda: '{"cascade": {"baseline": {"policy": 1e9}}}', "1,000,000 events"),
    "wide layers": ("training", lambda: '{"hidden": [1000000000]}', "4096"),
    "long archive": ("scenario", lambda: 5 << 30, "limit of 1024 MB"),
    "long array": ("scenario", lambda: scenario_with("events.type", npy((80 << 20,), "<i4"), 320), "4,000,000 entries"),
    "long header": ("record", lambda: scenario_with("header", b"", declared=900 << 20), "4,000,000 entries"),
    "vast array": ("scenario", lambda: scenario_with("harm", b"", declared=1 << 40), "limit of 1024 MB"),
    "vast shape": ("scenario", lambda: scenario_with("harm", npy((10**12,))), "cannot reshape"),
    "bzip2": ("scenario", lambda: scenario_with("harm", npy(()), 1, zipfile.ZIP_BZIP2, 136), "than deflate"),
    "many arrays": ("perceptron", many_arrays, "10,000 arrays"),
    "aliases": ("middleware", lambda: ALIASES, "10,000 values"),
    "deep YAML": ("middleware", lambda: nested(10**5), "limit of 20"),
    "long YAML": ("middleware", lambda: 5 << 30, "limit of 0.25 MB"),
    "long text": ("standard", lambda: 5 << 30, "limit of 8 MB"),
    "many lines": ("standard", lambda: "1\n" * 10**6, "500,000 lines"),
    "many jobs": ("standard", lambda: "1000000000 1000000000\n0 1\n", "100,000 jobs"),
    "many operations": ("flexible", lambda: "1 1\n1000000000 1 1 1\n", "number of operations"),
    "long events": ("events", lambda: 5 << 30, "limit of 32 MB"),
    "deep event": ("events", lambda: nested(10**5), "32 levels"),
    "vast shop": ("shop generator", lambda: '{"jobs": 4000000}', "limit of 4,000,000"),
}


def refusals(folder):
    import resource

    import psutil

    from tests.readers import READERS

    paths = {}
    for case, (reader, make, _) in CASES.items():
        (folder / case).mkdir()
        paths[case], content = READERS[reader].lay_out(folder / case), make()
        with paths[case].open("wb") as file:
            if isinstance(content, int):
                file.truncate(content)  # a hole, which takes no room on the disk
            else:
                file.write(content.encode() if isinstance(content, str) else content)
    process = psutil.Process()
    resource.setrlimit(resource.RLIMIT_AS, (process.memory_info().vms + SPARE_BYTES,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (int(process.cpu_times().user) + SPARE_SECONDS,) * 2)
    for case, path in paths.items():
        try:
            READERS[CASES[case][0]].read(path)
        except shockjax.InputError as error:
            print(json.dumps([case, str(error)]), flush=True)


@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")
def test_each_is_refused_by_its_limit(tmp_path):
    command = [sys.executable, "-m", "tests.test_limits", tmp_path]
    done = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    said = dict(map(json.loads, done.stdout.splitlines()))
    assert done.returncode == 0, (list(said), done.stderr[-2000:])
    wrong = {case: said.get(case) for case, (*_, words) in CASES.items() if words not in said.get(case, "")}
    assert not wrong and all(str(tmp_path / case) in message for case, message in said.items())


if __name__ == "__main__":
    refusals(Path(sys.argv[1]))
