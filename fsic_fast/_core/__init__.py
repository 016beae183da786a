"""The compiled loops. They check shapes and nothing else.

A *map* is one side's kernel and locations. Applied to a *block* of rows it gives
a *line* for each location: a contiguous array of kernel values. The block stays in
the cache while its products are summed, so no J × n matrix ever exists.

Blocks form *segments*, the unit of work of a thread. A segment's length depends
on J and d alone, and segments are merged in index order, so the number of
threads never changes a bit of the result.

Segments run in *waves* of a few milliseconds. The GIL is released for a wave,
and Ctrl-C is looked for between waves.

The arithmetic is in ``csrc``. ``_runtime`` links it and picks the instruction
set; the other modules reach it through ``kernels()``.
"""

# This looks for OpenMP before a compiled module loads it.
from fsic_fast._core import _fork  # noqa: F401
