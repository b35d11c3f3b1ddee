"""The network file, in shockbench-flow's instance schema. The keys are the file's; docs/networks.md explains them."""

from typing import Annotated, Any, Literal, TypeVar

from pydantic import FailFast, Field

from shockjax.core.files import Section

MAX_WEEKS = 520
MAX_ITEMS = 5000  # nodes, edges or lanes
MAX_NAMES = 64  # regions or goods

Amount = Annotated[float, Field(ge=0, le=1e15, strict=True)]
Fraction = Annotated[float, Field(ge=0, le=1, strict=True)]
Weeks = Annotated[int, Field(ge=1, le=MAX_WEEKS)]
Pool = Literal["tb", "ct"]
Triple = tuple[Amount, Amount, Amount]
Item = TypeVar("Item")
# These stop at their first faulty entry: to list every fault of a large file could take gigabytes.
Rows = Annotated[list[Item], FailFast()]
ByName = Annotated[dict[str, Item], FailFast()]

POOLS = ("tb", "ct")  # tankers and bulk carriers; containers and air freight
UNMODELLED = "unmodelled"  # the share of a grid that burns none of the network's goods


class ByPool(Section):
    tb: Amount
    ct: Amount


class Params(Section):
    psi: Annotated[float, Field(gt=0, le=1)]
    alpha_max: Annotated[float, Field(ge=1, le=100)]
    tau_alpha: Annotated[float, Field(gt=0)]
    upsilon: Amount
    fleet_share: ByPool
    fleet_measure: ByPool
    top_tariff: Amount = 0.25
    forecast_shares: list[Fraction] = Field([1.0] + [0.0] * 8, min_length=9, max_length=9)


class Good(Section):
    id: str
    unit: str = ""
    pool: Pool
    v: Amount
    override: bool
    disposal_cost: Amount


class Stock(Section):
    storage: Amount | None = None
    supply_rate: Amount | None = None
    holding_cost: Amount | None = None
    salvage: Amount | None = None


class Strait(Section):
    mu: ByPool
    k_c: Amount
    label: str = Field("", alias="class")
    queue_holding: ByName[Triple]
    war_risk_cost: ByName[Triple]


class Grid(Section):
    base_load: Amount
    deliverable: Amount
    shares: dict[str, Fraction]
    days_cover: dict[str, Amount] = Field(default_factory=dict)
    ibar: dict[str, Amount]
    rationed: str | None
    voll: Amount
    priority: Literal["base_first", "proportional", "industrial_first"]


class Fab(Section):
    cap0: Amount
    e: Amount
    grid: str | None = None
    label: str = Field("", alias="class")
    input: str
    product: str
    tau: Weeks
    w_scr: Weeks


class Plant(Section):
    thr: Amount
    tau: Weeks
    packages: dict[str, str]


class Terminal(Section):
    throughput: Amount


class Demand(Section):
    dbar: Amount
    pi: Amount
    backlog: bool
    phi: Annotated[float, Field(gt=-1, lt=1)]
    sigma: Annotated[float, Field(ge=0, le=2)]
    seasonal: Annotated[list[Amount], Field(min_length=52, max_length=52)] | None = None
    shock: Triple


class Sink(Section):
    demand: ByName[Demand]


class Node(Section):
    id: str
    type: Literal["source", "terminal", "grid", "chokepoint", "material", "fab", "osat", "sink"]
    region: str
    stock: ByName[Stock] = Field(default_factory=dict)
    chokepoint: Strait | None = None
    grid: Grid | None = None
    fab: Fab | None = None
    osat: Plant | None = None
    terminal: Terminal | None = None
    sink: Sink | None = None

    @property
    def supplies(self) -> bool:
        return self.type in ("source", "material")


Replaces = Annotated[dict[Literal["edge", "lane"], str], Field(min_length=1, max_length=1)]


class Edge(Section):
    id: str
    tail: str
    head: str
    mode: Literal["sea", "air", "pipeline", "grid"]
    K: list[str]
    tau: Annotated[int, Field(ge=0, le=MAX_WEEKS)]
    c0: Amount
    u0: Amount | None = None
    alt_of: Replaces | None = None
    pool: Pool | None = None


class Lane(Section):
    id: str
    edges: list[str] = Field(min_length=2, max_length=MAX_NAMES)
    chokepoints: list[str]
    alt_of: Replaces | None = None


class Holding(Section):
    node: str
    k: str
    qty: Amount


class Batch(Holding):
    out_week: Weeks


class Shipment(Section):
    edge: str
    k: str
    lane: str | None = None
    qty: Amount
    dispatch_week: Annotated[int, Field(le=0)]
    arrival_week: Weeks


class Lot(Section):
    chokepoint: str
    k: str
    qty: Amount
    lane: str
    next_edge: str
    entry_edge: str
    dispatch_week: int
    arrival_week: Annotated[int, Field(le=0, ge=-MAX_WEEKS)]


class Start(Section):
    stock: Rows[Holding]
    pipeline: Rows[Shipment] = Field(default_factory=list)
    fab_wip: Rows[Batch] = Field(default_factory=list)
    osat_wip: Rows[Batch] = Field(default_factory=list)
    queue_lots: Rows[Lot] = Field(default_factory=list)
    rung: float | None = None
    stock_by_rung: Annotated[dict[float, Rows[Holding]], FailFast()] = Field(default_factory=dict)


class Ban(Section):
    edge: str
    k: str


class Trade(Section):
    a: str
    b: str
    w: Amount


class NetworkFile(Section):
    schema_version: Literal["1"]
    instance_id: str
    T: Weeks
    regions: list[str] = Field(min_length=1, max_length=MAX_NAMES)
    region_class: dict[str, str] = Field(default_factory=dict)
    params: Params
    commodities: list[Good] = Field(min_length=1, max_length=MAX_NAMES)
    nodes: Rows[Node] = Field(max_length=MAX_ITEMS)
    edges: Rows[Edge] = Field(max_length=MAX_ITEMS)
    lanes: Rows[Lane] = Field(default_factory=list, max_length=MAX_ITEMS)
    chokepoint_adjacency: dict[str, list[str]] = Field(default_factory=dict)
    trade_adjacency: Rows[Trade] = Field(default_factory=list)
    prohibitions_at_reset: Rows[Ban] = Field(default_factory=list)
    initial_state: Start
    # These describe the network and change nothing in it.
    kind: str = "abstract"
    units: dict[str, str] = Field(default_factory=dict)
    routing_table: list[dict[str, Any]] = Field(default_factory=list)
    compatibility: list[dict[str, str]] = Field(default_factory=list)
    use: list[dict[str, str]] = Field(default_factory=list)
    provenance: dict[str, dict[str, str | float | None]] = Field(default_factory=dict)
