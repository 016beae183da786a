"""The plan and the sums of a whole test as named arrays. Each grid is saved as `_saving` says."""

from typing import Any

import numpy as np

from fsic_fast._archive import Record
from fsic_fast._data._options import check_count
from fsic_fast._data._row_dependence._samples import Layout, RowSamples, ValueSample
from fsic_fast._general._bins._ids import Ids
from fsic_fast._general._sums import _saving
from fsic_fast._general._sums._readings import IdReading, Readings, ReadingSums
from fsic_fast._general._sums._saving import require
from fsic_fast._typing import Floats


def plan_record(plan: Readings) -> Record:
    main, *others = map(_saving.plan_record, plan.plans)
    about = [
        {"side": own.side, "column": own.column, "weight": own.ids.weight} for own in plan.of_ids
    ]
    header = {"vouched": plan.is_vouched, "ids": about}
    return _nested(Record(main.header | header, main.arrays), others, "id_plans")


def read_plan(record: Record) -> Readings:
    """Format versions before 4 read no ids, and their users did not vouch for the rows."""
    main, of_ids = _saving.read_plan(record), []
    for about, own in zip(record.header.get("ids", ()), _parts(record, "id_plans"), strict=True):
        plan, side, column = _saving.read_plan(own), int(about["side"]), int(about["column"])
        ids = Ids(np.array(plan.schemas[side].levels[0], float), float(about["weight"]))
        require(0 <= column < main.schemas[side].width and 0 < ids.weight < 1, "ids are damaged")
        of_ids.append(IdReading(side, column, ids, plan))
    return Readings(main, tuple(of_ids), bool(record.header.get("vouched")), is_saved=True)


def sums_record(sums: ReadingSums) -> Record:
    main, *others = map(_saving.sums_record, sums.grids)
    if samples := sums.samples:
        levels = [own.level for own in samples.by_value]
        about = {"start": samples.start, "stop": samples.stop, "levels": levels}
        arrays = {
            "rows.first": samples.first,
            "rows.spaced": np.vstack([samples.spaced, samples.places]),
        }
        for place, own in enumerate(samples.by_value):
            arrays[f"rows.by_value.{place}"] = np.vstack([own.values, own.counts, own.turns])
        main = Record(main.header | {"rows": about}, main.arrays | arrays)
    return _nested(main, others, "id_sums")


def read_sums(record: Record, plan: Readings) -> ReadingSums:
    parts = zip([record, *_parts(record, "id_sums")], plan.plans, strict=True)
    grids = tuple(_saving.read_sums(*own) for own in parts)
    return ReadingSums(
        grids, _read_samples(record, plan.layout) if "rows" in record.header else None
    )


def _read_samples(record: Record, layout: Layout) -> RowSamples:
    about, width = record.header["rows"], len(layout.is_label)

    def read(name: str, n_more: int) -> Floats:
        own = record.arrays[f"rows.{name}"]
        is_sound = own.ndim == 2 and len(own) == width + n_more and not np.isinf(own).any()
        require(is_sound and (own[width:] >= 0).all(), "sampled rows do not match its columns")
        return own

    by_value = []
    for place, (key, level) in enumerate(zip(layout.all_keys, about["levels"], strict=True)):
        own = read(f"by_value.{place}", 2)
        by_value.append(ValueSample(key, int(level), own[:-2], own[-2].astype(np.int64), own[-1]))
    start, spaced = check_count("start", about["start"], 0), read("spaced", 1)
    return RowSamples(
        layout,
        start,
        check_count("stop", about["stop"], start),
        read("first", 0),
        spaced[:-1],
        spaced[-1].astype(np.int64),
        tuple(by_value),
    )


def _nested(main: Record, parts: list[Record], name: str) -> Record:
    arrays = {
        f"{name}.{place}.{key}": array
        for place, part in enumerate(parts)
        for key, array in part.arrays.items()
    }
    return Record(main.header | {name: [part.header for part in parts]}, main.arrays | arrays)


def _parts(record: Record, name: str) -> list[Record]:
    def arrays(prefix: str) -> dict[str, Any]:
        members = record.arrays.items()
        return {key.removeprefix(prefix): own for key, own in members if key.startswith(prefix)}

    headers = record.header.get(name, ())
    return [Record(header, arrays(f"{name}.{place}.")) for place, header in enumerate(headers)]
