"""The class that causal-learn takes. Importing this imports causal-learn, and pandas with it."""

import hashlib
import inspect
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
from causallearn.utils import cit

from fsic_fast._data._groups import as_groups
from fsic_fast._data._row_models import Groups, RowsOption
from fsic_fast._typing import Floats
from fsic_fast.causal._bound import BoundTable

NAME = "fsic"
# These searches end by testing every edge again with Fisher's z. Each has its keyword.
LINEAR_SEARCHES = {"mvpc_alg": "mvpc", "mvcdnod_alg": "mvcdnod"}

Labels = Iterable[int | str] | None


class CausalLearnTest(cit.CIT_Base):  # type: ignore[misc]
    registered_labels: tuple[int | str, ...] = ()
    _key_prefix = ""

    def __init__(
        self,
        data: Floats,
        cache_path: str | None = None,
        *,
        rows: RowsOption = None,
        labels: Labels = None,
        **others: object,
    ) -> None:
        if others:
            raise TypeError(
                f"neither this search nor the test {NAME!r} takes {'=, '.join(others)}=; "
                "the test takes rows=, labels= and cache_path="
            )
        search, node_names = _calling_search()
        if search in LINEAR_SEARCHES:
            raise ValueError(
                f"{LINEAR_SEARCHES[search]}=True ends with Fisher's z in place of {NAME!r}, and so "
                "drops curved edges. Leave it out: each test skips the rows that miss its values"
            )
        super().__init__(data, cache_path=cache_path)
        self.method = NAME
        declared = self.registered_labels if labels is None else _checked(labels)
        places = sorted({_place(label, data.shape[1], node_names) for label in declared})
        # Without node_names, the graph numbers its nodes from 1.
        names = node_names or [f"column {i} (X{i + 1})" for i in range(data.shape[1])]
        self._table = BoundTable(_with_labels(data, places), rows, names)
        if cache_path is not None:
            # causal-learn checks only a file's printed data, which omits most rows, and not its
            # test. Under keys of our own, we read no other entries, and no other test reads ours.
            self._key_prefix = f"{NAME} {_fingerprint(data, places, rows)} "

    def __call__(self, X: int, Y: int, condition_set: Iterable[int] | None = None) -> float:
        (x,), (y,), given, key = self.get_formatted_XYZ_and_cachekey(X, Y, condition_set)
        key = self._key_prefix + key
        if key not in self.pvalue_cache:
            self.pvalue_cache[key] = self._table.pvalue(x, y, given)
        return float(self.pvalue_cache[key])

    def __reduce__(self) -> tuple[Any, ...]:
        """A graph holds its test, and pickle could not find the subclass that was registered."""
        return object.__new__, (CausalLearnTest,), vars(self)


def register_test(labels: Labels) -> None:
    # The registry takes only classes, so a subclass carries the labels.
    attributes = {"registered_labels": _checked(labels)}
    cit.register_ci_test(NAME, type(CausalLearnTest.__name__, (CausalLearnTest,), attributes))


def _calling_search() -> tuple[str | None, list[str] | None]:
    """Return the name and the `node_names` of the search that is making a test, if there is one.

    causal-learn passes neither to a test, so they are read from the search's own frame.
    """
    frame = inspect.currentframe()
    while frame and not frame.f_globals.get("__name__", "").startswith("causallearn.search."):
        frame = frame.f_back
    if frame is None:
        return None, None
    names = frame.f_locals.get("node_names")
    return frame.f_code.co_name, None if names is None else list(names)


def _checked(labels: Labels) -> tuple[int | str, ...]:
    if labels is None:
        return ()
    if isinstance(labels, Iterable) and not isinstance(labels, str):
        labels = tuple(labels)
        if all(isinstance(c, str | int | np.integer) and not isinstance(c, bool) for c in labels):
            return labels
    raise TypeError(f"labels must be a list of columns' indices or names; got {labels!r:.60}")


def _place(label: int | str, width: int, node_names: Sequence[str] | None) -> int:
    if isinstance(label, str):
        if label not in (node_names or ()):
            raise ValueError(f"labels has {label!r}, which is not among the search's node_names")
        return list(node_names or ()).index(label)
    if not -width <= label < width:
        raise ValueError(f"labels has the index {label}, but the data has {width} columns")
    return int(label) % width


def _with_labels(data: Floats, places: list[int]) -> Floats | pd.DataFrame:
    if not places:
        return data
    frame = pd.DataFrame(data)
    for place in places:
        # Numbered as they first appear, labels give the same result however they were numbered.
        codes, distinct = pd.factorize(data[:, place])
        frame[place] = pd.Categorical.from_codes(codes, range(len(distinct)))
    return frame


def _fingerprint(data: Floats, places: list[int], rows: RowsOption) -> str:
    """Return a digest of everything that decides the p-values."""
    digest = hashlib.sha256(repr((version("fsic_fast"), data.shape, places, rows)).encode())
    digest.update(pd.util.hash_pandas_object(pd.DataFrame(data)).to_numpy().tobytes())
    if isinstance(rows, Groups):
        digest.update(as_groups(rows.labels, len(data), "Groups").codes.tobytes())
    return digest.hexdigest()[:16]
