"""The warnings of fsic_fast, with one class for each cause, so that each can be filtered.

Examples
--------
>>> import warnings
>>> import fsic_fast as ff
>>> with warnings.catch_warnings():
...     warnings.simplefilter("ignore", ff.exceptions.ConstantInputWarning)
...     ff.independence_test([1, 1, 1, 1, 1], [1, 2, 3, 4, 5]).pvalue
1.0
"""

__all__ = [
    "CellValueWarning",
    "ConstantInputWarning",
    "DeterminedColumnWarning",
    "FSICWarning",
    "FewGroupsWarning",
    "FileEncodingWarning",
    "FileLayoutWarning",
    "NewLabelsWarning",
    "PooledLabelsWarning",
    "PoorFitWarning",
    "RowLabelsWarning",
    "RowOrderWarning",
    "SkippedRowsWarning",
    "SortedStreamWarning",
    "TimeIndexWarning",
    "TooManyColumnsWarning",
    "UntestedColumnWarning",
    "UnusedOptionWarning",
]


class FSICWarning(RuntimeWarning):
    """The base of all warnings of this package."""


class ConstantInputWarning(FSICWarning):
    """A side or a column does not vary, as far as the test can tell."""


class UntestedColumnWarning(FSICWarning):
    """A column, or a pair of columns, could not be tested."""


class TooManyColumnsWarning(FSICWarning):
    """The sides are too wide for the test to look at each pair of columns."""


class PooledLabelsWarning(FSICWarning):
    """A column has more labels than the test keeps apart, so some count as one."""


class NewLabelsWarning(FSICWarning):
    """A batch has labels that the rows which set the test up did not have."""


class RowLabelsWarning(FSICWarning):
    """Two inputs have different indexes, and their rows were paired by position."""


class RowOrderWarning(FSICWarning):
    """Both sides follow the order of the rows, which the paper's tests do not allow for."""


class SortedStreamWarning(FSICWarning):
    """The rows that set up an accumulator or a stream of NFSIC are not typical of the others."""


class TimeIndexWarning(FSICWarning):
    """The index of a time series is out of order, or unevenly spaced."""


class FewGroupsWarning(FSICWarning):
    """There are too few groups to show any but the strongest dependence."""


class PoorFitWarning(FSICWarning):
    """A test is inconclusive, because the fit of the given columns may have missed something."""


class DeterminedColumnWarning(FSICWarning):
    """Other columns determine a column, or nearly, so that nothing is left of it to test."""


class FileEncodingWarning(FSICWarning):
    """A file is not in Unicode, and its code page was guessed."""


class FileLayoutWarning(FSICWarning):
    """It was guessed where a file's table begins, or what names its columns and rows."""


class SkippedRowsWarning(FSICWarning):
    """Rows of a file were left out as no data, or look like totals and were kept."""


class CellValueWarning(FSICWarning):
    """Cells of a file were not taken as written: words as missing, or numbers without flags."""


class UnusedOptionWarning(FSICWarning):
    """An option means nothing for the format of the file."""
