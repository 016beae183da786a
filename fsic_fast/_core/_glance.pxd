cdef bint may_be_ordered(const char *values, Py_ssize_t stride, Py_ssize_t n) noexcept nogil
