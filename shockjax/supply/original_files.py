"""The arrays of shockbench-flow's `.npz` scenarios, as our tables."""

import numpy as np

from shockjax.core.arithmetic import Arithmetic
from shockjax.core.files import Archive, Section, validate
from shockjax.core.trees import take, tree_map
from shockjax.core.types import Array, Float
from shockjax.supply import events as ev
from shockjax.supply.events import Effects, Events
from shockjax.supply.generator.settings import Row
from shockjax.supply.graph import require
from shockjax.supply.information import threads as th
from shockjax.supply.information.forecast import conflict_forecast, demand_level, noise_forecast
from shockjax.supply.information.regimes import BLACKOUT_WEEKS, FALSE_SHARES
from shockjax.supply.information.signals import Information, no_information
from shockjax.supply.reach import Atlas


class InformationLaw(Section):
    P_yr: tuple[Row, Row, Row]
    phi_bar: list[tuple[str, float]]  # the false shares that the decoys were drawn for
    xi: bool  # whether conflicts move demand


def original_events(archive: Archive) -> Events:
    count = len(archive.array("ev_type", (None,), "i"))
    whole = ("type", "region", "counterpart", "target_kind", "target", "commodity")
    kind, region, other, at, target, good = (archive.array(f"ev_{n}", (count,), "i").astype(np.int32) for n in whole)
    real = ("onset", "duration", "severity", "rate", "T0", "tau_rho")
    onset, duration, severity, rate, dead, recovery = (archive.array(f"ev_{n}", (count,)).astype(float) for n in real)
    # That format writes NaN for a figure that does not apply, or that has a default.
    rate = np.where(np.isnan(rate) & (kind == ev.PIRACY), severity, rate)
    rate = np.where(np.isin(kind, (ev.TARIFF, ev.PIRACY)), rate, 0)
    severity = np.where(np.isnan(severity) & np.isin(kind, (ev.TARIFF, ev.SANCTION, ev.PIRACY)), 1, severity)
    dead = np.where(kind == ev.CONFLICT, np.where(np.isnan(dead), duration, dead), 0)
    region = np.where((at == ev.AT_REGION) & (region < 0), target, region)
    return Events(
        kind,
        region,
        other,
        at,
        target,
        good,
        onset,
        duration,
        severity,
        rate,
        dead,
        np.where(recovery > 0, recovery, 0),
    )


def original_effects(archive: Archive) -> Effects:
    names = {
        "high_risk_severity": "hormuz_threshold",
        "war_loss": "war_profile_belligerent",
        "third_party_loss": "war_profile_third_party",
        "war_window": "war_profile_window",
        "friendly_fire": "friendly_fire",
        "recovery_shape": "restoration_shape",
    }
    theirs = archive.document("meta_mark_params")
    require(isinstance(theirs, dict), f"{archive.path}: meta_mark_params is not a JSON object")
    return validate(Effects, {ours: theirs.get(name) for ours, name in names.items()}, archive.path)


def _threads(archive: Archive, weeks: int, real: Events) -> th.Threads:
    """Their tables have a lead for each channel, which is NaN where the event is not announced."""
    count = len(archive.array("sh_type", (None,), "i"))
    whole = ("type", "region", "counterpart", "target_kind", "target", "commodity")
    decoys = [archive.array(f"sh_{name}", (count,), "i").astype(np.int32) for name in whole]
    decoys += [archive.array(f"sh_{name}", (count,)) for name in ("onset", "duration")]
    columns = tree_map(np.append, list(real[: len(decoys)]), decoys)
    sizes = {"ev_lead": len(real.type), "sh_lead": count}
    leads = np.concatenate([archive.array(name, (size, len(th.CHANNELS))) for name, size in sizes.items()])
    rows, opening = np.arange(len(leads)), ~np.isnan(leads) & (th.CHANNEL_TYPE != ev.NONE)
    channel = opening.argmax(axis=1).astype(np.int32)
    second = np.where(th.SECOND_CHANNEL[channel] == ev.NONE, 0, leads[rows, th.SECOND_CHANNEL[channel]])
    threads = th.Threads(*columns, channel, leads[rows, channel], second, rows >= len(real.type))  # type: ignore[call-arg]
    return take(threads, opening.any(axis=1) & ~(threads.onset < 0) & ~(threads.onset >= weeks))


def original_information(ar: Arithmetic, archive: Archive, atlas: Atlas, events: Events) -> Information:
    """`events` are in the file's order. A hand-made file has less, and serves fewer regimes."""
    net, information, weeks = atlas.net, no_information(atlas)._replace(threads=th.no_threads()), atlas.net.weeks
    if "eps_parts" in archive.arrays:
        parts = archive.array("eps_parts", (len(net.markets.names), weeks + 1, 9)).swapaxes(0, 1)
        level = demand_level(ar, net, parts @ np.sqrt(net.file.params.forecast_shares))
        information = information._replace(forecast=noise_forecast(ar, net, level, parts))
    if "meta_information_params" not in archive.arrays:
        return information
    law = validate(InformationLaw, archive.document("meta_information_params"), archive.path)
    past = int(archive.array("meta_burn_in", (), "i"))

    def from_week_zero(name: str, rows: int | None, kinds: str = "f") -> Float[Array, "weeks+1 rows"]:
        return archive.array(name, (rows, max(past, 0) + weeks + 1), kinds)[:, -weeks - 1 :].T.copy()

    if law.xi:
        state = from_week_zero("z_c", len(atlas.regions), "i")[:-1, atlas.market_region]
        require(((state >= 0) & (state < 3)).all(), f"{archive.path}: 'z_c' has an unknown conflict state")
        information = information._replace(forecast=information.forecast * conflict_forecast(ar, net, law.P_yr, state))
    spells = [archive.array(name, (len(BLACKOUT_WEEKS),), "i") for name in ("blk_start", "blk_end")]
    risk = from_week_zero("X", None)
    return information._replace(
        threads=_threads(archive, weeks, events),
        risk=risk,
        noise=from_week_zero("W", risk.shape[1]),
        blackouts=np.stack(spells, axis=1).astype(np.int32),
        complete=np.bool_(dict(law.phi_bar) == FALSE_SHARES),
    )
