"""The warnings of a search's thousands of tests, reduced to one for each column and cause."""

import re
from collections.abc import Hashable, Iterable, Sequence

from fsic_fast._data._warnings import Notice, warn
from fsic_fast._general._adjustment._doubts import determined_text
from fsic_fast.exceptions import DeterminedColumnWarning, FSICWarning

# The tests get columns without names, so their messages call them x and y.
SIDE = re.compile(r"(?:column 0 of )?\b([xy])\b")


class SearchWarnings:
    def __init__(self) -> None:
        self._seen: set[tuple[Hashable, type[FSICWarning]]] = set()

    def once(self, names: Iterable[Hashable], cause: type[FSICWarning], message: str) -> None:
        """Warn, unless each of these columns has had a warning for this cause."""
        new = {(name, cause) for name in names} - self._seen
        if new:
            self._seen |= new
            warn(message, cause)

    def of_copy(self, copy: str, original: str) -> None:
        message = (
            f"{copy} is a copy of {original}, or nearly, up to its coding. A search may drop the "
            "other edges of both. Keep only one of them"
        )
        self.once([copy, original], DeterminedColumnWarning, message)

    def pass_on(self, notice: Notice, x: str, y: str, given: Sequence[str]) -> None:
        """Repeat a message from the test of two columns, under their names."""
        (message, cause), names = notice, {"x": x, "y": y}
        for side, name in names.items():
            if message == determined_text(side, is_exact=True) and given:
                return self._of_determined(name, given, "determined")
            if message == determined_text(side, is_exact=False):
                return self._of_determined(name, given, "almost determined")
        concerned = [names[side] for side in SIDE.findall(message)]
        text = SIDE.sub(lambda side: names[side[1]], message)
        if given and concerned:
            text += f" (first seen given {', '.join(given)})"
        # A message about no column, such as one about the groups, comes once.
        return self.once(concerned or [None], cause, text)

    def _of_determined(self, name: str, given: Sequence[str], how: str) -> None:
        self.once(
            [name],
            DeterminedColumnWarning,
            f"{name} is {how} by {', '.join(given)}, as a copy or a sum would be. Nothing is "
            "left of it to test, so a search may drop its true edges, or keep false ones. Leave "
            "out columns that are computed from others",
        )
