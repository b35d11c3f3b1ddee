"""The job shop: classic, flexible and dynamic."""

from shockjax.core.spaces import Box, Dict, Discrete
from shockjax.shop.chart import gantt
from shockjax.shop.classics import classic_names
from shockjax.shop.config import register
from shockjax.shop.dispatching import RULES, rule
from shockjax.shop.env import ShopEnv
from shockjax.shop.feasibility import check_schedule
from shockjax.shop.figures import metrics
from shockjax.shop.generator import ClassicShops, DynamicShops
from shockjax.shop.instance import Instance
from shockjax.shop.kernel import Order
from shockjax.shop.reading import read_instance
from shockjax.shop.rules import EventBased, FixedIncrement
from shockjax.shop.run_folders import find_instance_directory, load_events_from_jsonl, load_instance_from_directory
from shockjax.shop.schedule import Schedule
from shockjax.shop.simulator import DynaSchedSim, IllegalActionError
from shockjax.shop.snapshot import Snapshot
from shockjax.shop.solving import Solution, solve

__all__ = [
    "RULES",
    "Box",
    "ClassicShops",
    "Dict",
    "Discrete",
    "DynaSchedSim",
    "DynamicShops",
    "EventBased",
    "FixedIncrement",
    "IllegalActionError",
    "Instance",
    "Order",
    "Schedule",
    "ShopEnv",
    "Snapshot",
    "Solution",
    "check_schedule",
    "classic_names",
    "find_instance_directory",
    "gantt",
    "load_events_from_jsonl",
    "load_instance_from_directory",
    "metrics",
    "read_instance",
    "register",
    "rule",
    "solve",
]
