"""Files larger than memory. Needs pyarrow, from the ``files`` extra.

A path is delimited text, JSON or JSON Lines, a Parquet file or folder, a Feather file, an Arrow
stream or a ``.npy`` file. With the ``excel`` extra it can be a workbook, and with ``readstat`` a
file of Stata, SPSS or SAS. Any of them can be compressed, or be the only file in a zip.

Columns without names are ``column1``, ``column2``, ... The layout of a text file or a sheet is
worked out from its first lines; where that is wrong or ambiguous, these keyword options settle it.

sheet : str
    The name of a workbook's sheet. It is needed if several hold a table.
delimiter : str
    One character.
decimal : {".", ","}
    The decimal mark.
encoding : str
    By default UTF-8, UTF-16, or with a warning Windows-1252.
header : bool
    Whether the first row names the columns.
row_names : bool
    For a header that is one name short: whether the cell without a name is the first of
    each row, as R writes it, or the last.
skip_lines : int
    The lines above the header.
date_format : str
    As for `datetime.datetime.strptime`, for dates that are not ISO 8601.
quoting : bool
    False makes quotes plain text.
tidy : bool
    False keeps the rows that look like totals, notes, comments or further header rows.
missing : sequence of str
    More spellings of a missing value. A number also matches its other spellings.
text : sequence of str
    Columns to read as labels, even if they look like numbers.
keep_labels : sequence of str
    Cells that are labels in a column of text, and not missing: ``"NA"``, say, or ``""``
    for blank cells.

An option that means nothing for the format at hand gets a warning.
"""

from collections.abc import Iterator
from typing import Any, Literal

from fsic_fast._data._files._options import FileOptions
from fsic_fast._data._files._reader import ColumnNames, FileReader
from fsic_fast._data._options import check_rng
from fsic_fast._data._row_models import RowsOption
from fsic_fast._data._sources._file import FileSource
from fsic_fast._general._calls._file_design import FileDesign
from fsic_fast._general._calls._on_files import independence_test_on_file, pairwise_on_file
from fsic_fast._general._results._dependence import DependenceResult
from fsic_fast._general._results._pairwise import PairwiseResult
from fsic_fast._published._calls._nfsic import nfsic_on
from fsic_fast._published._features._locations import Locations
from fsic_fast._published._results._nfsic import NFSICResult
from fsic_fast._typing import FilePath, NanPolicy, Seed, Whiten

__all__ = ["independence_test", "nfsic", "pairwise", "read_batches"]


def read_batches(
    path: FilePath, x: ColumnNames, y: ColumnNames, **text_options: Any
) -> Iterator[tuple[Any, Any]]:
    """Yield the named columns as pairs of Arrow tables, about a million values at a time.

    They suit the streaming tests and the accumulators. Missing values are null.
    `fsic_fast.io` lists the `text_options`.

    Examples
    --------
    >>> import numpy as np
    >>> import fsic_fast
    >>> rows = np.hstack(fsic_fast.datasets.make_sin(2000, rng=0))
    >>> np.savetxt("table.csv", rows, delimiter=",", header="a,b", comments="")
    >>> [len(x) for x, y in fsic_fast.io.read_batches("table.csv", "a", "b")]
    [2000]
    """
    return FileReader(path, FileOptions.of(text_options)).batches(x, y)


def independence_test(
    path: FilePath,
    x: ColumnNames,
    y: ColumnNames,
    *,
    given: ColumnNames | None = None,
    rows: RowsOption = None,
    weights: str | None = None,
    counts: str | None = None,
    nan_policy: NanPolicy = "raise",
    progress: bool = False,
    rng: Seed = None,
    workers: int | None = None,
    **text_options: Any,
) -> DependenceResult:
    """Run `fsic_fast.independence_test` on every row of a file, in constant memory.

    The file is read twice: first for a sample from all over it, which fixes the bins, so that
    its order does not matter. A file of up to 32,768 rows is read once, and tested in memory.

    Parameters
    ----------
    path : path
    x, y : str or sequence of str
        The names of each side's columns.
    given : str or sequence of str, optional
        The names of columns to control for. Labels need only sums. If any holds numbers, the
        chosen columns are read into memory.
    rows : "independent", TimeSeries or Groups, optional
        By default the test looks for an order and for copies, in its pass over the rows.
        ``Groups`` takes the name of a column, and needs only sums. For a ``TimeSeries``, the
        chosen columns are read into memory.
    weights, counts : str, optional
        The name of a column of sampling weights, or of counts. Both need only sums.
    progress : bool
        Show a progress bar.
    nan_policy, rng, workers
        As for `fsic_fast.independence_test`. `rng` draws the sample.
    **text_options
        See `fsic_fast.io`.

    Returns
    -------
    DependenceResult

    Examples
    --------
    >>> import numpy as np
    >>> import fsic_fast
    >>> rows = np.hstack(fsic_fast.datasets.make_sin(2000, rng=0))
    >>> np.savetxt("table.csv", rows, delimiter=",", header="a,b", comments="")
    >>> fsic_fast.io.independence_test("table.csv", "a", "b").pvalue < 0.001
    True
    """
    reader = FileReader(path, FileOptions.of(text_options))
    design = FileDesign(reader, given, rows, weights, counts)
    return independence_test_on_file(reader, x, y, design, nan_policy, progress, rng, workers)


def nfsic(
    path: FilePath,
    x: ColumnNames,
    y: ColumnNames,
    *,
    locations: Locations | Literal["optimize", "random"] = "optimize",
    n_locations: int = 10,
    whiten: Whiten = "null",
    reg: float | None = None,
    nan_policy: NanPolicy = "raise",
    progress: bool = False,
    rng: Seed = None,
    workers: int | None = None,
    **text_options: Any,
) -> NFSICResult:
    """Run `fsic_fast.nfsic` on columns of a file, in constant memory.

    Unless locations are given, the file is read twice: first for training rows from all
    over it, so that its order does not matter. A file of up to 32,768 rows is then tested
    in memory.

    Parameters
    ----------
    path : path
    x, y : str or sequence of str
        The names of each side's columns.
    progress : bool
        Show a progress bar.
    locations, n_locations, whiten, reg, nan_policy, rng, workers
        As for `fsic_fast.nfsic`.
    **text_options
        See `fsic_fast.io`.

    Returns
    -------
    NFSICResult

    Examples
    --------
    >>> import numpy as np
    >>> import fsic_fast
    >>> rows = np.hstack(fsic_fast.datasets.make_sin(2000, rng=0))
    >>> np.savetxt("table.csv", rows, delimiter=",", header="a,b", comments="")
    >>> fsic_fast.io.nfsic("table.csv", "a", "b", rng=0).pvalue < 0.001
    True
    """
    source = FileSource(FileReader(path, FileOptions.of(text_options)), x, y, nan_policy, progress)
    with source.naming_lines():
        return nfsic_on(source, locations, n_locations, whiten, reg, rng, workers)


def pairwise(
    path: FilePath,
    x: ColumnNames | None = None,
    y: ColumnNames | None = None,
    *,
    given: ColumnNames | None = None,
    rows: RowsOption = None,
    weights: str | None = None,
    counts: str | None = None,
    nan_policy: NanPolicy = "omit",
    progress: bool = False,
    rng: Seed = None,
    workers: int | None = None,
    **text_options: Any,
) -> PairwiseResult:
    """Run `fsic_fast.pairwise` on columns of a file, in bounded memory.

    The file is read at least twice: first for each column's labels or bins, and then for the sums.
    Memory stops growing with the rows once the sums are smaller than the rows' codes.

    Parameters
    ----------
    path : path
    x : str or sequence of str, optional
        By default every column but those that other arguments name, a saved index, and the rows'
        names. One that cannot be read gets an entry in the result's `reasons`.
    y : str or sequence of str, optional
        By default the columns of x are tested against one another.
    given, rows, weights, counts
        As for `fsic_fast.io.independence_test`.
    nan_policy, progress, rng, workers
        As for `fsic_fast.pairwise`.
    **text_options
        See `fsic_fast.io`.

    Returns
    -------
    PairwiseResult

    Examples
    --------
    >>> import numpy as np
    >>> import fsic_fast
    >>> rows = np.hstack(fsic_fast.datasets.make_sin(2000, rng=0))
    >>> np.savetxt("table.csv", rows, delimiter=",", header="a,b", comments="")
    >>> fsic_fast.io.pairwise("table.csv").columns_x
    ('a', 'b')
    """
    check_rng(rng)
    reader = FileReader(path, FileOptions.of(text_options))
    design = FileDesign(reader, given, rows, weights, counts)
    return pairwise_on_file(reader, x, y, design, nan_policy, progress, workers)
