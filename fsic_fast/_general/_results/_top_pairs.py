"""The strongest pairs among those of many screens, which are parts of one."""

from types import SimpleNamespace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from fsic_fast._data._text import shortened
from fsic_fast._general._results._pairwise import PairwiseResult, pair_name
from fsic_fast._general._results._screen import Discovery
from fsic_fast._inference._qvalues import PValueTally


class TopPairs:
    def __init__(
        self, k: int, columns_x: tuple[str, ...], columns_y: tuple[str, ...], backend: Any
    ) -> None:
        self._k, self._names, self._backend = k, (columns_x, columns_y), backend
        self._tally = PValueTally()
        # The columns of the frame, with the places of x and y for their names.
        self._kept: dict[str, Any] = {}
        self.reasons: dict[str, str] = {}
        self._hints: tuple[str, ...] = ()

    @classmethod
    def of(cls, whole: PairwiseResult, k: int) -> "TopPairs":
        found = cls(k, whole.columns_x, whole.columns_y, whole._backend)
        found.add(whole, 0, 0, is_whole_symmetric=whole._is_symmetric)
        found._hints = whole._hints
        return found

    def add(
        self, part: PairwiseResult, first_x: int, first_y: int, *, is_whole_symmetric: bool
    ) -> None:
        """The part's columns begin at these places among all."""
        # Where x is tested against itself, each column is in one symmetric part.
        if part._is_symmetric or not is_whole_symmetric:
            self.reasons |= part.reasons
        is_pair = np.ones(part.pvalue.shape, bool)
        is_pair = np.triu(is_pair, 1) if part._is_symmetric else is_pair
        log_pvalues = part.log_pvalue[is_pair]
        self._tally.add(log_pvalues)
        if len(log_pvalues) > self._k:
            # NaN sorts last. If it is the limit, all pairs stay.
            is_pair &= ~(
                np.nan_to_num(part.log_pvalue, nan=1) > np.partition(log_pvalues, self._k)[self._k]
            )
        rows, columns = np.nonzero(is_pair)
        new = {"x": first_x + rows, "y": first_y + columns} | part._fields_at((rows, columns))
        both = {name: np.append(self._kept.get(name, own[:0]), own) for name, own in new.items()}
        order = np.lexsort((both["y"], both["x"], both["log_pvalue"]))[: self._k]
        self._kept = {name: own[order] for name, own in both.items()}

    def to_frame(self) -> Any:
        x, y = (
            np.array(own, object)[self._kept[side]]
            for side, own in zip("xy", self._names, strict=True)
        )
        table = self._kept | {"x": x, "y": y, "qvalue": self._tally.qvalues(self._kept["pvalue"])}
        return nw.from_dict(table, backend=self._backend).to_native()

    # The command prints these, as it does those of a `PairwiseResult`.

    def _n_found(self) -> int:
        return int(np.count_nonzero(self._tally.qvalues(self._kept["pvalue"]) <= 0.05))

    def _summary(self) -> str:
        return (
            f"{self._tally.n_tests:,} pairs tested; of the strongest {len(self._kept['x']):,}, "
            f"{self._n_found():,} dependent at q <= 0.05"
        )

    def _discoveries(self, count: int) -> list[Discovery]:
        kept, (x, y) = self._kept, self._names
        largest = np.argsort(-kept["effect_size"][: self._n_found()], kind="stable")[:count]
        names = [(shortened(x[kept["x"][i]]), shortened(y[kept["y"][i]])) for i in largest]
        return [
            Discovery.of(SimpleNamespace(**kept), pair_name(*own, int(kept["lag"][i])), i)
            for i, own in zip(largest, names, strict=True)
        ]

    def _left_out(self) -> list[str]:
        return list(self._hints)
