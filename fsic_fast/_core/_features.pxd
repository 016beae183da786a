from fsic_fast._core._runtime cimport fsic_map, fsic_rows


cdef class FeatureMap:
    cdef fsic_map map
    cdef list arrays

    cdef const double *hold(self, array, tuple shape) except NULL
    cdef int prepare_for_sparse(self) except -1


cdef class BoundRows:
    cdef fsic_map map
    cdef fsic_rows rows
    cdef object owners
    cdef double work_per_row  # in multiply-adds

    cdef void some_features(
        self, Py_ssize_t location, Py_ssize_t n_locations, Py_ssize_t first, Py_ssize_t count,
        double *out,
    ) noexcept nogil
