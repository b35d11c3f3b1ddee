"""Work shared between devices: the cores of a CPU, several accelerators, or those of several machines.

Under `jax.distributed`, every process makes the same calls with the same values, and gets the whole result.
"""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from shockjax.core.errors import InputError
from shockjax.core.files import digest
from shockjax.core.types import Array, Tree

AXIS = "episodes"
MOST_DEVICES = 1024


def use_cores(count: int | None = None) -> None:
    """Make so many devices of the CPU, by default one for each core. It must come before JAX's first computation.

    The default gives way to a number that JAX already has.
    """
    from joblib import cpu_count

    if count is not None and not 1 <= count <= MOST_DEVICES:
        raise InputError(f"the number of devices must be from 1 to {MOST_DEVICES}, not {count}")
    if count is None and jax.config.values["jax_num_cpu_devices"] > 0:
        return
    try:
        jax.config.update("jax_num_cpu_devices", count or cpu_count())
    except RuntimeError:
        if count not in (None, len(jax.local_devices(backend="cpu"))):
            raise InputError("JAX has started already, and its number of devices is fixed") from None


def join(coordinator: str, processes: int, process: int) -> None:
    """Become one of several processes. Number 0 listens at `host:port`, and all wait for each other."""
    host, _, port = coordinator.rpartition(":")
    if not (host and port.isdecimal() and 0 < int(port) < 2**16):
        raise InputError(f"the coordinator must be given as host:port, not {coordinator!r}")
    if not 0 <= process < processes:
        raise InputError(f"{processes} processes are numbered from 0 to {processes - 1}, so none is {process}")
    jax.distributed.initialize(
        coordinator, processes, process, cluster_detection_method="deactivate", coordinator_bind_address=coordinator
    )


def agreed(*values: Any) -> bool:
    """Whether every process has the same JSON values."""
    if jax.process_count() == 1:
        return True
    marks = multihost_utils.process_allgather(np.frombuffer(digest(*values).encode(), np.uint8))
    return bool((marks == marks[0]).all())


def even_parts(count: int, most: int) -> int:
    """The largest number of equal parts, up to `most`."""
    return max(parts for parts in range(1, min(count, most) + 1) if count % parts == 0)


def mesh_of(devices: Sequence[Any]) -> Mesh:
    return Mesh(np.array(devices), (AXIS,))


def mesh_for(count: int) -> Mesh:
    """As many devices as can share a batch of this size equally, with the same number from each process."""
    processes = jax.process_count()
    if count % processes:
        raise InputError(f"{processes} processes cannot share a batch of {count} equally")
    owned = [[device for device in jax.devices() if device.process_index == place] for place in range(processes)]
    each = even_parts(count // processes, min(map(len, owned)))
    return mesh_of([device for devices in owned for device in devices[:each]])


def whole(mesh: Mesh) -> NamedSharding:
    """The layout in which every device has a full copy."""
    return NamedSharding(mesh, PartitionSpec())


def placed(devices: Sequence[Any], shared: Tree, batch: Tree) -> tuple[Tree, Tree]:
    """The arguments of a function that runs `across` these devices, wherever they were."""
    if jax.device_count() == 1:
        return shared, batch
    mesh = mesh_of(devices)

    def put(tree: Tree, layout: NamedSharding) -> Tree:
        def from_own_parts(leaf: Array) -> Array:  # `device_put` cannot spread PRNG keys over processes
            array = jax.numpy.asarray(leaf)
            return jax.make_array_from_callback(array.shape, layout, array.__getitem__)

        return jax.device_put(tree, layout) if layout.is_fully_addressable else jax.tree.map(from_own_parts, tree)

    return put(shared, whole(mesh)), put(batch, NamedSharding(mesh, PartitionSpec(AXIS)))


def across(mesh: Mesh, function: Callable[[Tree, Tree], Tree]) -> Callable[[Tree, Tree], Tree]:
    """`function(shared, batch)`, with each device taking a part of the batch's first axis. The results are joined."""
    if mesh.size == 1:
        return function
    parts = PartitionSpec(AXIS)
    return jax.shard_map(function, mesh=mesh, in_specs=(PartitionSpec(), parts), out_specs=parts, check_vma=False)


def mean_across(mesh: Mesh, function: Callable[[Tree, Tree], Tree]) -> Callable[[Tree, Tree], Tree]:
    """The mean of `function(shared, part)` over the parts of a batch.

    Each device adds up all parts in order, so the result does not depend on which process has which device.
    """
    each = across(mesh, lambda shared, part: jax.tree.map(lambda leaf: leaf[None], function(shared, part)))

    def mean(shared: Tree, batch: Tree) -> Tree:
        results = jax.lax.with_sharding_constraint(each(shared, batch), whole(mesh))
        return jax.tree.map(lambda rows: rows.mean(axis=0), results)

    return mean


def on_host(tree: Tree) -> Tree:
    """NumPy copies of arrays, even of those that are spread over several processes."""

    def fetched(array: jax.Array) -> np.ndarray:
        if isinstance(array, jax.Array) and not (array.is_fully_addressable or array.is_fully_replicated):
            array = jax.device_put(array, whole(array.sharding.mesh))  # type: ignore[attr-defined]
        return np.asarray(array)

    return jax.tree.map(fetched, tree)
