from fsic_fast._core._runtime cimport fsic_map, fsic_rows


cdef class FeatureMap:
    cdef fsic_map map
    cdef list arrays

    cdef const double *hold(self, array, tuple shape) except NULL


cdef class BoundRows:
    cdef fsic_map map
    cdef fsic_rows rows
    cdef object owners
    cdef double work_per_row
