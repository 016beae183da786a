"""What the command prints: results as JSON and as plain text."""

import dataclasses
import json
from typing import Any, TypeAlias

import numpy as np

from fsic_fast._data._text import printable, shortened
from fsic_fast._general._results._comparison import ComparisonResult
from fsic_fast._general._results._dependence import DependenceResult
from fsic_fast._general._results._pairwise import PairwiseResult
from fsic_fast._general._results._row_words import VOUCH
from fsic_fast._general._results._top_pairs import TopPairs
from fsic_fast._published._results._nfsic import NFSICResult

LISTED_PAIRS = 20

Pairs: TypeAlias = PairwiseResult | TopPairs


def dependence_json(result: DependenceResult) -> str:
    return json.dumps(_dependence_fields(result))


def _dependence_fields(result: DependenceResult) -> Any:
    fields = dataclasses.asdict(result) | {
        "effect_size": result.effect_size,
        "confidence_interval": result.confidence_interval(),
        "direction": result.direction,
        "effective_rows": result.effective_rows,
        "anytime_pvalue": result.anytime_pvalue,
        "explained": result.explained,
        "profile": [] if result.method == "constant" else result.profile(),
        "regions": result.regions(),
        "hints": result._hints,
    }
    # JSON has no infinity, which a region may reach, so that becomes the text "Infinity".
    return json.loads(json.dumps(fields, default=_plain), parse_constant=str)


def comparison_json(result: ComparisonResult) -> str:
    names = "n_samples", "only_old", "only_new", "retyped", "reasons"
    fields = {
        "columns": pair_rows(result.to_frame()),
        "overall": result.overall and _dependence_fields(result.overall),
    }
    return json.dumps(fields | {name: getattr(result, name) for name in names}, allow_nan=False)


def comparison_text(result: ComparisonResult) -> str:
    text = "\n".join([result._summary(), *result._lines(LISTED_PAIRS, ", which --json lists")])
    return text.replace(VOUCH, "--independent-rows")


def nfsic_json(result: NFSICResult) -> str:
    fields = {field.name: getattr(result, field.name) for field in dataclasses.fields(result)}
    names = ("v", "w", "columns_x", "columns_y")
    fields["locations"] = {name: getattr(result.locations, name) for name in names}
    fields |= {"where": result.where(), "hints": result._hints}
    return json.dumps(fields, default=_plain, allow_nan=False)


def _plain(value: object) -> object:
    return value.tolist() if isinstance(value, np.ndarray) else str(value)


def pair_rows(frame: Any) -> list[dict[str, Any]]:
    """Return the rows of an Arrow frame, with None for NaN."""
    rows = frame.to_pylist()
    return [{key: value if value == value else None for key, value in row.items()} for row in rows]


def pairs_json(result: Pairs) -> str:
    fields = {
        "pairs": pair_rows(result.to_frame()),
        "reasons": result.reasons,
        "hints": result._hints,
    }
    return json.dumps(fields, allow_nan=False)


def pairs_text(result: Pairs) -> str:
    found = result._discoveries(LISTED_PAIRS)
    lines = [result._summary(), *(f"  {discovery}" for discovery in found)]
    if len(found) == LISTED_PAIRS:
        lines.append(
            "  --output lists every pair" + " that was kept" * isinstance(result, TopPairs) + "."
        )
    lines += [f"Not tested: {shortened(name)}, as {why}" for name, why in result.reasons.items()]
    return "\n".join(map(printable, lines + result._left_out()))
