"""The job shop: classic, flexible and dynamic."""

from shockjax.shop.chart import gantt
from shockjax.shop.dispatching import RULES, rule
from shockjax.shop.env import ShopEnv
from shockjax.shop.figures import metrics
from shockjax.shop.generator import ClassicShops, DynamicShops
from shockjax.shop.instance import Instance
from shockjax.shop.kernel import Order
from shockjax.shop.rules import EventBased, FixedIncrement
from shockjax.shop.schedule import Schedule

__all__ = [
    "RULES",
    "ClassicShops",
    "DynamicShops",
    "EventBased",
    "FixedIncrement",
    "Instance",
    "Order",
    "Schedule",
    "ShopEnv",
    "gantt",
    "metrics",
    "rule",
]
