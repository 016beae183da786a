"""The call, and the page that it returns."""

import functools
from dataclasses import dataclass
from html import escape
from typing import Any

from fsic_fast._archive import replacing
from fsic_fast._core._blas import single_threaded_blas
from fsic_fast._data._row_models import RowsOption
from fsic_fast._data._warnings import Notice, held_warnings, warn
from fsic_fast._report._contents import Contents
from fsic_fast._report._study import Study
from fsic_fast._typing import Data, FilePath


@dataclass(frozen=True, repr=False)
class Report:
    """One page of HTML that needs no network. It shows in a notebook, and prints its summary.

    Attributes
    ----------
    html : str
    summary : tuple of str
        The sentences that open the page.

    Examples
    --------
    >>> import numpy as np
    >>> from fsic_fast import report
    >>> report(np.random.default_rng(0).random((100, 3))).html[:15]
    '<!DOCTYPE html>'
    """

    html: str
    summary: tuple[str, ...]

    def save(self, path: FilePath) -> None:
        """Write the page. A crash leaves any earlier file whole."""
        with replacing(path) as file:
            file.write(self.html.encode())

    def __repr__(self) -> str:
        return "\n".join(["Report", *(f"  {line}" for line in self.summary)])

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and script apart from the notebook's.
        return (
            f'<iframe title="Report" sandbox="allow-scripts" srcdoc="{escape(self.html)}" '
            'style="width: 100%; height: 45rem; border: 1px solid #ccc"></iframe>'
        )


def report(
    table: Data,
    *,
    target: str | int | None = None,
    given: Data = None,
    rows: RowsOption = None,
    weights: Data = None,
) -> Report:
    """Show what is related to what in a table, on one page that can be sent to a colleague.

    The page has a summary, what the test saw in the table, a map of all pairs, the findings with
    their pictures, and what the gaps depend on. Its effect sizes and q-values are those of
    `pairwise` with the same options. It holds names, labels and summaries, but no rows.

    Parameters
    ----------
    table : frame, array_like or sparse matrix
    target : str or int, optional
        The name of a column, or its position in an array. The page then opens with the columns
        that explain it, what each adds to the others, and any that looks like a leak.
    given, rows, weights
        As for `pairwise`. Each may also name columns of the table, as in ``given=["age", "sex"]``,
        ``rows=Groups("patient")`` or ``weights="w"``. Those columns are then not tested.

    Returns
    -------
    Report

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from fsic_fast import report
    >>> dose, noise = np.random.default_rng(0).standard_normal((2, 500))
    >>> table = pd.DataFrame({"dose": dose, "response": dose**2 + noise})
    >>> report(table, target="response").save("page.html")
    """
    with held_warnings() as notices:
        study = Study.of(table, target, given, rows, weights)
    for notice in dict.fromkeys(notices):
        warn(*notice)
    return page_of(study, notices, "")


def page_of(study: Study, notices: list[Notice], title: str) -> Report:
    """The page repeats the `notices`, as its reader will not have seen them."""
    with single_threaded_blas():
        contents = Contents.of(study, [own.message for own in dict.fromkeys(notices)], title)
    return Report(_template().render(page=contents), tuple(contents.summary))


@functools.cache
def _template() -> Any:
    import jinja2  # slow to import

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fsic_fast._report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("page.html")
