"""Work shared between devices: the cores of a CPU, several accelerators, or those of several machines.

Under `jax.distributed`, every process makes the same calls with the same values, and gets the whole result.
"""

from collections.abc import Callable

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from shockjax.core.errors import InputError
from shockjax.core.types import Tree

AXIS = "episodes"


def even_parts(count: int, most: int) -> int:
    """The largest number of equal parts, up to `most`."""
    return max(parts for parts in range(1, min(count, most) + 1) if count % parts == 0)


def mesh_for(count: int) -> Mesh:
    """As many devices as can share a batch of this size equally, with the same number from each process."""
    processes = jax.process_count()
    if count % processes:
        raise InputError(f"{processes} processes cannot share a batch of {count} equally")
    owned = [[device for device in jax.devices() if device.process_index == place] for place in range(processes)]
    each = even_parts(count // processes, min(map(len, owned)))
    return Mesh(np.array([device for devices in owned for device in devices[:each]]), (AXIS,))


def whole(mesh: Mesh) -> NamedSharding:
    """The layout in which every device has a full copy."""
    return NamedSharding(mesh, PartitionSpec())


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
