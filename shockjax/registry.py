"""Environments by name."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from shockjax.core.errors import InputError, naming
from shockjax.core.files import PathLike
from shockjax.shop.classics import classic_names
from shockjax.shop.config import is_config, read_config
from shockjax.shop.env import Instances, ShopEnv, Source
from shockjax.shop.generator import GENERATORS, DynamicShops
from shockjax.shop.instance import Instance
from shockjax.shop.reading import is_shop, read_instance
from shockjax.supply.definition import Task, built_in_names, full_name
from shockjax.supply.env import SupplyEnv

Shop = PathLike | Instance


def shop_names() -> list[str]:
    return [*GENERATORS, *classic_names()]


def _refuse(options: Mapping[str, Any], domain: str, name: object) -> None:
    if given := [option for option, value in options.items() if value is not None]:
        raise InputError(f"{given[0]} is an option of {domain}, and not of {name}")


def _is_supply(name: Any) -> bool:
    return isinstance(name, str | os.PathLike) and (full_name(name) in built_in_names() or not is_shop(name))


def _is_unknown(name: PathLike) -> bool:
    """Whether nothing has this name, and nothing in it says that a network was meant."""
    for_network = str(name).lower().startswith("supply/") or str(name).lower().endswith(".json")
    return not (for_network or os.path.exists(name) or full_name(name) in built_in_names())


def _shop_source(name: Any, generator: PathLike | dict | None, intensity: float | None) -> Source:
    drawn = GENERATORS.get(name.lower()) if isinstance(name, str) and not os.path.isfile(name) else None
    if drawn is DynamicShops and intensity is not None:
        return drawn.open(generator, intensity=intensity)
    _refuse({"intensity": intensity}, "supply networks and shop/dynamic", "other shops")
    if drawn:
        return drawn.open(generator)
    _refuse({"generator": generator}, "environments that draw their scenarios", "a given shop")
    if hasattr(name, "draw"):
        return name
    shops = name if isinstance(name, list | tuple) else [name]
    return Instances([shop if isinstance(shop, Instance) else read_instance(shop) for shop in shops])


def make(
    name: Shop | Sequence[Shop] | Source,
    *,
    action: Any = None,
    observation: Any = None,
    reward: Any = None,
    rules: Any = None,
    regime: str | None = None,
    intensity: float | None = None,
    generator: PathLike | dict | None = None,
    lookahead: float | None = None,
    record: bool | None = None,
    config: PathLike | None = None,
    exact: bool = False,
    backend: str = "jax",
) -> Any:
    """Build a `SupplyEnv` or a `ShopEnv`.

    A network is `supply/tiny`, `supply/small`, `supply/full` or a JSON file. A shop is a name such as `shop/ft06`, a
    file, a dsbx run, an `Instance`, or a list of those. `shop/classic` and `shop/dynamic` draw random shops.

    `action`, `observation`, `reward` and `rules` choose the middleware, by name or as objects. `generator` changes the
    law of scenarios. `exact` selects the scoring arithmetic, and `backend="numpy"` runs without JAX. For a network,
    `regime` names the information regime. For a shop, `lookahead` is how far an agent sees ahead, and `record` keeps
    the schedule. `config` is a YAML file with JobShopLab's keys, which the other arguments override; one that names
    its shop can be the `name` itself.
    """
    parts = {"action": action, "observation": observation, "reward": reward, "rules": rules}
    for_shops: dict[str, Any] = {"lookahead": lookahead, "record": record}
    if _is_supply(name):
        if _is_unknown(path := str(name)):
            networks = ", ".join(built_in_names())
            raise InputError(f"{path!r} is neither a file, a folder, a shop such as shop/ft06, nor one of {networks}")
        task = Task.open(path, intensity, generator)
        _refuse(for_shops | {"config": config}, "shops", f"the supply network {task.name}")
        return SupplyEnv(task, regime=regime, exact=exact, backend=backend, **parts)
    _refuse({"regime": regime}, "supply networks", "a shop")
    given = {option: value for option, value in (parts | for_shops).items() if value is not None}
    if is_config(name) and config is not None:
        raise InputError(f"{name} is a configuration already: leave out config, or name a shop")
    file = read_config(name) if is_config(name) else None if config is None else read_config(config)
    if file and config is None:
        shops = file.shops()
        with naming(file.path):
            source = _shop_source(shops, generator, intensity)
    else:
        source = _shop_source(name, generator, intensity)
    return ShopEnv(source, exact=exact, backend=backend, **(file.options(source.sizes) if file else {}) | given)
