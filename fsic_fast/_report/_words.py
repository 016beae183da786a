"""Numbers and patterns, as the page spells them."""

from dataclasses import replace

from fsic_fast._general._findings._findings import Findings
from fsic_fast._general._findings._histogram import Histogram
from fsic_fast._general._findings._pattern import Shape
from fsic_fast._general._results._dependence import DependenceResult
from fsic_fast._general._results._sentences import (
    groups_sentence,
    lag_text,
    pair_in_words,
    region_sentence,
)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def qvalue_text(qvalue: float) -> str:
    return f"{qvalue:.2g}" if qvalue >= 1e-99 else "under 1e-99"


def named_findings(result: DependenceResult | None, x: str, y: str) -> Findings | None:
    """Return what a test of one column a side kept, under the page's names for the two."""
    if not (result and (found := result._found)):
        return None

    def renamed(own: Histogram) -> Histogram:
        columns = zip(own.columns, (x, y), strict=True)
        return own._replace(columns=tuple(column._replace(name=name) for column, name in columns))

    sums = found.profile_sums
    sums = sums and sums._replace(histogram=renamed(sums.histogram))
    return replace(found, kept=renamed(found.kept), profile_sums=sums)


def pattern_sentence(found: Findings | None, x: str, y: str) -> str:
    """The words of the printed result. They may begin with a name, which keeps its case."""
    if not (found and found.pattern) or (shape := found.pattern.shape) is Shape.UNCLEAR:
        return f"{y} depends on {x}, in no clear pattern."
    if shape is Shape.OPPOSED:
        return groups_sentence(found)
    words, setting = pair_in_words(found, shape), found.setting
    if not words and found.boxes:
        return region_sentence(found)
    if not words:
        words = f"{y} differs with {x}" if shape is Shape.LABELS else f"{x} and {y} show {shape}"
    if words.startswith(("the ", "among ", "how ")) and not words.startswith((x, y)):
        words = words[0].upper() + words[1:]
    notes = ["with the given columns held fixed"] * bool(setting.controls)
    notes += [f"in the {setting.innovations}"] * bool(setting.innovations)
    notes += [f"where {lag_text(x, y, setting.lag)}"] if setting.lag else []
    return f"{', '.join([words, *notes])}."
