"""Passes over many columns of numbers, which may be views of one row-major matrix.

They go a tile at a time, so that neighbouring columns share the cache lines that are read.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY, isnan
from libc.stdint cimport int64_t, uint8_t

from fsic_fast._core._runtime cimport FSIC_CODES, Scratch, ceil_div, kernels


cdef extern from * nogil:
    """
    #if defined(__GNUC__) || defined(__clang__)
    #define PREFETCH(address) __builtin_prefetch(address)
    #else
    #define PREFETCH(address) ((void)(address))
    #endif
    """
    void PREFETCH(const void *address)


cdef enum:
    TILE_COLUMNS = 16
    # With 2ᵏ rows, the tile's lines would share a few sets of the cache.
    TILE_ROWS = 2056
    # A row is asked for this many rows before it is read.
    AHEAD = 24


@cython.final
cdef class Tiles:
    """Up to `TILE_COLUMNS` columns. After `read`, `lines` point to some rows of each."""

    cdef list columns
    cdef Scratch room
    cdef Py_ssize_t width, n_rows
    cdef bint is_contiguous, is_adjacent
    cdef const char *starts[TILE_COLUMNS]
    cdef Py_ssize_t strides[TILE_COLUMNS]
    cdef const double *lines[TILE_COLUMNS]

    def __init__(self, list columns, Py_ssize_t n_rows):
        cdef const double[:] column
        self.columns, self.width, self.n_rows = columns, len(columns), n_rows
        self.is_contiguous = self.is_adjacent = True
        for i, column in enumerate(columns):
            if column.shape[0] != n_rows:
                raise ValueError("expected columns of one length")
            self.starts[i], self.strides[i] = <const char *>&column[0], column.strides[0]
            self.is_contiguous &= column.strides[0] == sizeof(double)
            self.is_adjacent &= (
                self.strides[i] == self.strides[0]
                and self.starts[i] == self.starts[0] + <Py_ssize_t>i * sizeof(double)
            )
        self.room = Scratch(1, 0 if self.is_contiguous else self.width * min(n_rows, TILE_ROWS))

    cdef Py_ssize_t read(self, Py_ssize_t first) noexcept nogil:
        """Return the number of rows that the tile has."""
        cdef Py_ssize_t count = min(self.n_rows - first, TILE_ROWS), width = self.width, row, i
        cdef double *tile = self.room.start
        for i in range(width):
            self.lines[i] = (
                <const double *>self.starts[i] + first if self.is_contiguous else tile + i * count
            )
        if self.is_contiguous:
            return count
        if self.is_adjacent:
            kernels().transpose_rows(
                <const char *>self.at(0, first), self.strides[0], count, width, tile
            )
            return count
        for row in range(count):
            self.prefetch(min(first + row + AHEAD, self.n_rows - 1))
            for i in range(width):
                tile[i * count + row] = self.at(i, first + row)[0]
        return count

    cdef inline const double *at(self, Py_ssize_t column, Py_ssize_t row) noexcept nogil:
        return <const double *>(self.starts[column] + row * self.strides[column])

    cdef inline void prefetch(self, Py_ssize_t row) noexcept nogil:
        """Neighbouring columns lie on up to three cache lines."""
        PREFETCH(self.at(0, row))
        PREFETCH(self.at(self.width // 2, row))
        PREFETCH(self.at(self.width - 1, row))


def column_ranges(list columns, Py_ssize_t n_rows):
    """Return each column's least and greatest value, and how many are not NaN."""
    result = np.tile([INFINITY, -INFINITY, 0], (len(columns), 1))
    cdef double[:, ::1] out = result
    cdef Py_ssize_t left, band, count, i
    cdef Tiles tiles
    for left in range(0, len(columns), TILE_COLUMNS):
        tiles = Tiles(columns[left : left + TILE_COLUMNS], n_rows)
        with nogil:
            for band in range(ceil_div(n_rows, TILE_ROWS)):
                count = tiles.read(band * TILE_ROWS)
                for i in range(tiles.width):
                    kernels().widen_range(tiles.lines[i], count, &out[left + i, 0])
    return result


def column_values(list columns, Py_ssize_t n_rows, rows):
    """Return some rows, by their numbers or a slice, as an array of shape (columns, rows)."""
    listed = np.arange(*rows.indices(n_rows)) if isinstance(rows, slice) else rows
    if len(listed) and not 0 <= listed.min() <= listed.max() < n_rows:
        raise IndexError(f"expected some of {n_rows} rows")
    cdef const int64_t[::1] places = np.ascontiguousarray(listed, np.int64)
    result = np.empty((len(columns), places.shape[0]))
    cdef double[:, ::1] out = result
    cdef Py_ssize_t left, row, i
    cdef Tiles tiles
    for left in range(0, len(columns), TILE_COLUMNS):
        tiles = Tiles(columns[left : left + TILE_COLUMNS], n_rows)
        with nogil:
            for row in range(places.shape[0]):
                tiles.prefetch(places[min(row + AHEAD, places.shape[0] - 1)])
                for i in range(tiles.width):
                    out[left + i, row] = tiles.at(i, places[row])[0]
    return result


def column_codes(list columns, Py_ssize_t n_rows, const double[:, ::1] edges):
    """Return each value's bin, of shape (columns, rows). NaN gets the last code of a byte."""
    if edges.shape[0] != len(columns) or edges.shape[1] != FSIC_CODES:
        raise ValueError("expected a full line of edges for each column")
    result = np.empty((len(columns), n_rows), np.uint8)
    cdef uint8_t[:, ::1] out = result
    cdef Py_ssize_t left, band, count, padded, row, i
    cdef const double *line
    cdef uint8_t *bins
    cdef Tiles tiles
    for left in range(0, len(columns), TILE_COLUMNS):
        tiles = Tiles(columns[left : left + TILE_COLUMNS], n_rows)
        with nogil:
            for band in range(ceil_div(n_rows, TILE_ROWS)):
                count = tiles.read(band * TILE_ROWS)
                for i in range(tiles.width):
                    line, bins, padded = tiles.lines[i], &out[left + i, band * TILE_ROWS], 2
                    while padded < FSIC_CODES and edges[left + i, padded - 1] < INFINITY:
                        padded *= 2
                    if not kernels().find_bins(
                        <const char *>line, sizeof(double), count, &edges[left + i, 0], padded, bins
                    ):
                        for row in range(count):
                            bins[row] = FSIC_CODES - 1 if isnan(line[row]) else bins[row]
    return result
