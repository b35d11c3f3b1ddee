"""The classic instances, by name."""

from functools import cache

from shockjax.core.files import Archive, Section, data_folder
from shockjax.shop.instance import Bounds, Instance

KIND, VERSION = "classic shops", 1


class Header(Section):
    source: str
    bounds: dict[str, tuple[int, int]]


@cache
def _shipped() -> tuple[Archive, Header]:
    archive = Archive(data_folder() / "shop" / "classics.npz")
    return archive, archive.header(KIND, VERSION, Header)


def classic_names() -> list[str]:
    return [f"shop/{name}" for name in _shipped()[1].bounds]


def classic(name: str) -> Instance:
    """One of `classic_names`."""
    (archive, header), short = _shipped(), name.removeprefix("shop/")
    machines, times = archive.array(short, (2, None, None), "u").tolist()
    jobs = [[{machine: time} for machine, time in zip(*job, strict=True)] for job in zip(machines, times, strict=True)]
    instance = Instance.of_jobs(name, jobs, max(map(max, machines)) + 1)
    instance.bounds = Bounds(*header.bounds[short])
    return instance
