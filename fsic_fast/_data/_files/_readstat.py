"""The files of Stata, SPSS and SAS. ReadStat makes their declared missing values null."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from fsic_fast._data._files._arrays import Lazy, pa, pc, rows_per_batch, without
from fsic_fast._data._files._content import Content
from fsic_fast._data._files._options import FileOptions
from fsic_fast._data._files._raw import RawTable, Request, Rows
from fsic_fast._data._files._sheets import cell_text
from fsic_fast._data._warnings import Notice
from fsic_fast.exceptions import CellValueWarning

pyreadstat = Lazy("pyreadstat", "readstat")

FUNCTIONS = {
    "Stata": "read_dta",
    "SPSS": "read_sav",
    "SPSS portable": "read_por",
    "SAS": "read_sas7bdat",
    "SAS transport": "read_xport",
}


class ReadStatFile(RawTable):
    """ReadStat cannot go on where it stopped, so the columns in use are held whole."""

    def __init__(self, content: Content, format_name: str, options: FileOptions) -> None:
        self._content, self._format_name, self._options = content, format_name, options
        _, self._metadata = self._read(metadataonly=True)
        self.names, self.n_rows = self._metadata.column_names, self._metadata.number_rows
        stored, labelled = (
            self._metadata.readstat_variable_types,
            self._metadata.variable_value_labels,
        )
        self.types = [
            pa.string() if stored[name] == "string" and name not in labelled else None
            for name in self.names
        ]
        self._columns: dict[int, Any] = {}
        self._notes: list[str] = []

    def _read(self, **keywords: Any) -> Any:
        if self._options.encoding:
            keywords["encoding"] = self._options.encoding
        read = getattr(pyreadstat, FUNCTIONS[self._format_name])
        try:
            return read(self._content.random_access(), output_format="dict", **keywords)
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, OverflowError) as error:
            raise ValueError(f"it cannot be read as {self._format_name}: {error}") from None

    def batches(self, request: Request) -> Iterator[Rows]:
        if new := {self.names[i]: i for i in request.types if i not in self._columns}:
            values, _ = self._read(usecols=list(new))
            self._columns |= {i: self._array(name, values.pop(name)) for name, i in new.items()}
        n_rows, step = len(next(iter(self._columns.values()))), rows_per_batch([len(request.types)])
        for start in range(0, n_rows, step):
            yield min(step, n_rows - start), partial(self._slice, start, step)

    def _slice(self, start: int, length: int, index: int) -> Any:
        return self._columns[index].slice(start, length)

    def notes(self) -> list[Notice]:
        return [Notice(note, CellValueWarning) for note in self._notes]

    def _array(self, name: str, values: Any) -> Any:
        array = pa.array(values, from_pandas=True)
        if array.type == pa.string():  # These formats have no null for text, and leave it empty.
            array = pc.if_else(pc.equal(array, ""), None, array)
        labels = self._metadata.variable_value_labels.get(name)
        if not labels:
            return array
        # The user may name a missing value by its code or by its label.
        missing = self._options.missing
        codes = [cell_text(code) for code, label in labels.items() if label in missing]
        array = without(array, [*missing, *codes])
        in_use = array.drop_null().unique().sort()
        labelled = {code: labels[code] for code in in_use.to_pylist() if code in labels}
        if array.type != pa.string() and 2 * len(labelled) <= len(in_use):
            # An amount, with words for the ends of its scale or for special codes.
            if labelled:
                self._notes.append(
                    f"read column {name!r} as numbers, as it has labels only for "
                    f"{labelled!r:.200}; pass missing= (--missing) for those that "
                    "stand for no value"
                )
            return array
        texts = pa.array([labelled.get(c, cell_text(c)) for c in in_use.to_pylist()], pa.string())
        coded = texts.dictionary_encode()
        return pa.DictionaryArray.from_arrays(
            coded.indices.take(pc.index_in(array, in_use)),
            coded.dictionary,
            ordered=self._metadata.variable_measure.get(name) == "ordinal",
        )
