"""The zip check and `build_submission`, against the original's where it is installed."""

import io
import json
import os
import pickle
import random
import stat
import struct
import subprocess
import sys
import tracemalloc
import warnings
import zipfile
from dataclasses import replace

import pytest
from typer.testing import CliRunner

from shockjax import LIMITS, InputError, build_submission
from shockjax.cli import app
from shockjax.submission import ContainerLimits, SubmissionError, agent_warnings, check_zip, extract_submission

GOOD = "class Agent:\n    def __init__(self, config):\n        pass\n\n    def act(self, observation):\n        pass\n"
DIRECTORY, FLAGS, METHOD, CRC, SIZE = b"PK\x01\x02", 8, 10, 16, 24  # an entry of the zip's directory, and its fields


def zipped(*extra, agent=GOOD, method=zipfile.ZIP_DEFLATED):
    """Each extra member is a name, or a name, content and perhaps a Unix file type."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive, warnings.catch_warnings(action="ignore"):
        for member in (*([] if agent is None else [("agent.py", agent)]), *extra):
            name, content, *kind = (member, "") if isinstance(member, str) else member
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (sum(kind) | 0o644) << 16
            archive.writestr(entry, content, method)
    return packed.getvalue()


def forged(content, field, value, form="<I"):
    """The zip with one field of its last entry changed."""
    content = bytearray(content)
    struct.pack_into(form, content, content.rindex(DIRECTORY) + field, value)
    return bytes(content)


# What each zip is, the server's code for it, and a word that the message must have.
CASES = {
    "plain": (lambda: zipped("data/", ("data/weights.npz", "123")), None, ""),
    "windows line ends": (lambda: zipped(agent=GOOD.replace("\n", "\r\n")), None, ""),
    "macos litter": (lambda: zipped("__MACOSX/._agent.py", ".DS_Store"), None, ""),
    "bzip2": (lambda: zipped(("w", "1" * 9999), method=zipfile.ZIP_BZIP2), None, ""),
    "lzma": (lambda: zipped(("w", "1" * 9999), method=zipfile.ZIP_LZMA), None, ""),
    "non-ascii name": (lambda: zipped("données/重み"), None, ""),
    "imported agent": (lambda: zipped(agent="from policy import Policy as Agent"), None, ""),
    "assigned agent": (lambda: zipped(agent="Agent: type = dict"), None, ""),
    "inherited act": (lambda: zipped(agent="class Agent(Base): pass"), None, ""),
    "1,000 files": (lambda: zipped(*map(str, range(999))), None, ""),
    "a megabyte of zeros": (lambda: zipped(("w", bytes(1 << 20))), None, ""),
    "text": (lambda: b"not a zip", "not_zip", "zip"),
    "empty file": (lambda: b"", "not_zip", "zip"),
    "cut short": (lambda: zipped()[:-30], "not_zip", "zip"),
    "damaged agent": (lambda: forged(zipped(), CRC, 1), "not_zip", "agent.py"),
    "unknown method": (lambda: forged(zipped(), METHOD, 9, "<H"), "not_zip", "method"),
    "1,001 files": (lambda: zipped(*map(str, range(1000))), "too_many_files", "1,001"),
    "huge file": (lambda: forged(zipped("w"), SIZE, 501 << 20), "too_large", "'w'"),
    "bomb": (lambda: zipped(("w", bytes(2 << 20))), "ratio", "bomb"),
    "parent": (lambda: zipped("../x"), "unsafe_path", "'..'"),
    "inner parent": (lambda: zipped("a/../../x"), "unsafe_path", "'..'"),
    "dot": (lambda: zipped(("./agent.py", GOOD), agent=None), "unsafe_path", "'.'"),
    "double slash": (lambda: zipped("a//b"), "unsafe_path", "empty"),
    "absolute": (lambda: zipped("/x"), "unsafe_path", "absolute"),
    "drive": (lambda: zipped("C:x"), "unsafe_path", "absolute"),
    "backslash": (lambda: zipped("data\\w"), "unsafe_path", "Windows"),
    "control": (lambda: zipped("Icon\r"), "unsafe_path", "control"),
    "long part": (lambda: zipped("x" * 256), "unsafe_path", "255"),
    "long path": (lambda: zipped("x/" * 512 + "x"), "unsafe_path", "1024"),
    "twice": (lambda: zipped("agent.py"), "duplicate", "agent.py"),
    "case": (lambda: zipped("Agent.PY"), "duplicate", "case"),
    "file and folder": (lambda: zipped("a", "A/b"), "duplicate", "both"),
    "link": (lambda: zipped(("w", "elsewhere", stat.S_IFLNK)), "symlink", "'w'"),
    "pipe": (lambda: zipped(("w", "", stat.S_IFIFO)), "special_file", "'w'"),
    "password": (lambda: forged(zipped(), FLAGS, 1, "<H"), "encrypted", "password"),
    "no members": (lambda: zipped(agent=None), "no_agent", "agent.py"),
    "top folder": (lambda: zipped("__MACOSX/my/._agent.py", "my/agent.py", agent=None), "no_agent", "'my/agent.py'"),
    "notepad": (lambda: zipped("Agent.py.txt", agent=None), "no_agent", "'Agent.py.txt'"),
    "latin-1": (lambda: zipped(agent=f"{GOOD}# é".encode("latin-1")), "agent_not_utf8", "line 7"),
    "utf-16": (lambda: zipped(agent=GOOD.encode("utf-16")), "agent_not_utf8", "UTF-16"),
    "byte order mark": (lambda: zipped(agent=GOOD.encode("utf-8-sig")), "agent_syntax", "BOM"),
    "syntax": (lambda: zipped(agent=GOOD + "if"), "agent_syntax", "line 7"),
    "null byte": (lambda: zipped(agent=GOOD + "\0"), "agent_syntax", "null"),
    "deep": (lambda: zipped(agent="Agent = " + "-" * 99999 + "1"), "agent_syntax", "parse"),
    "other name": (lambda: zipped(agent=GOOD.replace("Agent", "Mine")), "no_agent_class", "top level"),
    "function": (lambda: zipped(agent="def Agent(config): pass"), "no_agent_class", "top level"),
    "under an if": (lambda: zipped(agent="if 1:\n class Agent: pass"), "no_agent_class", "top level"),
    "no act": (lambda: zipped(agent=GOOD.replace("act", "step")), "no_act", "act"),
}


def outcome(check, path):
    try:
        passed = check(path)
    except ValueError as error:
        return error.code
    return passed.sha256, passed.files, passed.total_bytes, passed.zip_bytes


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (tmp_path / "submission.zip").write_bytes(content)
        return tmp_path / "submission.zip"

    return save


@pytest.fixture
def original():
    return pytest.importorskip("shockbench_flow_agent.submission")


@pytest.fixture
def folder(tmp_path):
    for name in ("agent.py", "a/b.txt", "a.txt", "a-b", "Z", "é", "__pycache__/x.pyc", "a/._b.txt", ".git/HEAD"):
        (tmp_path / "mine" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "mine" / name).write_text(GOOD)
    return tmp_path / "mine"


@pytest.mark.parametrize("case", CASES)
def test_each_zip_gets_its_verdict_and_a_cause(case, saved):
    make, code, word = CASES[case]
    if code is None:
        assert check_zip(saved(make())).files[0][0] == "agent.py"
        return
    with pytest.raises(SubmissionError) as refusal:
        check_zip(saved(make()))
    assert refusal.value.code == code
    assert word in str(pickle.loads(pickle.dumps(refusal.value)))


def test_verdicts_are_the_originals(saved, original):
    for case, (make, _, _) in CASES.items():
        path = saved(make())
        assert outcome(check_zip, path) == outcome(original.check_zip, path), case


def test_zips_with_several_faults_get_the_originals_code(saved, original):
    rng, seen = random.Random(0), set()
    parts, kinds = ["a", "A", "b", "agent.py", "..", "", "c:", "\x85"], [0, stat.S_IFDIR, stat.S_IFLNK, stat.S_IFCHR]
    for _ in range(400):
        names = ["/".join(rng.choices(parts, [9, 9, 9, 3, 1, 2, 1, 1], k=rng.randint(1, 2))) for _ in range(3)]
        members = [(name or "a", "x" * rng.choice([0, 80, 200]), *rng.choices(kinds, [20, 3, 1, 1])) for name in names]
        path = saved(zipped(*members, agent=rng.choice([GOOD, GOOD, None])))
        limits = replace(LIMITS.submission, max_file_bytes=rng.choice([150, 999]), max_total_bytes=400)
        ours = outcome(lambda path, limits=limits: check_zip(path, limits), path)
        assert ours == outcome(lambda path, limits=limits: original.check_zip(path, limits), path), members
        seen.add(ours if isinstance(ours, str) else "ok")
    assert seen >= {"ok", "duplicate", "unsafe_path", "symlink", "special_file", "too_large", "no_agent"}


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_damage_is_a_refusal_and_never_a_crash(method, saved):
    rng, whole, codes = random.Random(1), zipped(("w", GOOD), method=method), []
    for _ in range(150):
        content = bytearray(whole)
        content[rng.randrange(len(content))] = rng.randrange(256)
        codes.append(outcome(check_zip, saved(content)))
    assert "not_zip" in codes


def test_what_only_the_server_would_find_is_refused_too(saved):
    assert outcome(check_zip, saved(zipped("predictions.json"))) == "reserved_name"
    assert outcome(check_zip, saved(forged(zipped(("w", "123")), CRC, 1))) == "not_zip"


@pytest.mark.parametrize(("method", "code"), [(zipfile.ZIP_DEFLATED, "not_zip"), (zipfile.ZIP_BZIP2, "size_mismatch")])
def test_a_bomb_that_lies_about_its_size_is_not_unpacked(method, code, saved):
    path = saved(forged(zipped(("w", bytes(30 << 20)), method=method), SIZE, 10))
    tracemalloc.start()
    found, (_, peak) = outcome(check_zip, path), tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert found == code
    assert peak < 10 << 20


def test_a_vast_directory_is_not_read(saved):
    one = zipped()
    start, end = one.index(DIRECTORY), one.index(b"PK\x05\x06")
    directory = one[start:end] * 200_000
    tail = one[end : end + 12] + struct.pack("<I", len(directory)) + one[end + 16 :]
    with pytest.raises(SubmissionError, match=r"too_many_files.*directory is too long"):
        check_zip(saved(one[:start] + directory + tail))


def test_the_zips_own_size_and_kind_are_checked(saved, tmp_path):
    with pytest.raises(SubmissionError, match="zip_too_large"):
        check_zip(saved(zipped()), replace(LIMITS.submission, max_zip_bytes=50))
    assert outcome(check_zip, tmp_path) == outcome(check_zip, tmp_path / "absent.zip") == "not_zip"


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("import os, scipy.optimize, helper, tools.x\nfrom . import y\n" + GOOD, []),
        ("import jax\nfrom pandas.io import x\nimport jax\n" + GOOD, ["jax", "pandas"]),
        ("try:\n import jax\nexcept (OSError, ImportError):\n import numba\n" + GOOD, ["numba"]),
        ("try:\n import jax\nexcept OSError:\n pass\n" + GOOD, ["jax"]),
        (GOOD.replace(", config", "").replace(", observation", ""), ["config", "observation"]),
        (GOOD + "        observation[0], observation[1], observation['week'][0]", ["line 7"]),
    ],
)
def test_likely_mistakes_are_pointed_out(source, words):
    found = agent_warnings(source.encode(), ["helper.py", "tools/x.py"])
    assert all(word in warning for word, warning in zip(words, found, strict=True))


def test_the_commands_run_nothing(saved, tmp_path):
    path = saved(zipped(agent=f"import jax\nopen({str(tmp_path / 'ran')!r}, 'w')\n{GOOD}"))
    passed = CliRunner().invoke(app, ["check", str(path), "--json"])
    result = json.loads(passed.stdout)
    assert (passed.exit_code, result["ok"], result["sha256"]) == (0, True, check_zip(path).sha256)
    assert "jax" in result["warnings"][0]
    assert not (tmp_path / "ran").exists()
    saved(zipped("my/agent.py", agent=None))
    refused = subprocess.run([sys.executable, "-m", "shockjax.submission", path], capture_output=True, text=True)
    assert refused.returncode == CliRunner().invoke(app, ["check", str(path)]).exit_code == 2
    assert refused.stdout.startswith("REFUSED: no_agent")
    assert "not the folder itself" in refused.stdout


@pytest.mark.parametrize("options", [{}, {"compress": True}, {"exclude": ("a/b.txt", "Z")}])
def test_a_build_has_the_originals_bytes(options, folder, tmp_path, original):
    ours = build_submission(folder, tmp_path / "ours.zip", **options)
    assert ours.read_bytes() == original.build_submission(folder, tmp_path / "theirs.zip", **options).read_bytes()


def test_a_build_repeats_and_unpacks(folder, tmp_path):
    first = build_submission(folder, folder / "out.zip", exclude=("a/",)).read_bytes()
    os.utime(folder / "Z", (1e9, 1e9))
    (folder / "agent.py").chmod(0o700)
    assert build_submission(folder, folder / "out.zip", exclude="a").read_bytes() == first
    root = extract_submission(folder / "out.zip", tmp_path / "new").root
    assert {path.name: path.read_text() for path in root.iterdir()} == dict.fromkeys(
        ["agent.py", "a.txt", "a-b", "Z", "é"], GOOD
    )
    with pytest.raises(FileExistsError):
        extract_submission(folder / "out.zip", root)


def test_a_failed_build_keeps_the_last_zip(folder, tmp_path):
    target = build_submission(folder, tmp_path / "out.zip")
    before = target.read_bytes()
    with pytest.raises(InputError, match="absent"):
        build_submission(tmp_path / "absent", target)
    with pytest.raises(InputError, match="no name for a zip"):
        build_submission(folder, folder / "agent.py")
    (folder / "link").symlink_to("Z")
    with pytest.raises(SubmissionError, match="symlink"):
        build_submission(folder, target)
    assert target.read_bytes() == before


def test_the_limits_are_the_originals():
    theirs = pytest.importorskip("shockbench_flow_agent").LIMITS
    assert json.dumps(LIMITS.as_dict()) == json.dumps(theirs.as_dict())
    assert all(LIMITS.task(name) == theirs.task(name) for name in theirs.cpu_budget_s)


def test_the_limits_are_read_only_and_checked():
    assert pickle.loads(pickle.dumps(LIMITS)) == LIMITS
    with pytest.raises(TypeError, match="read-only"):
        LIMITS.cpu_budget_s["small"] = 99
    for wrong in ({"memory": "4 GB"}, {"cpus": "0"}, {"pids": True}):
        with pytest.raises(InputError):
            ContainerLimits(**wrong)
