# cython: boundscheck=False
# The compiled form of native.py, which documents these. Raw pointers appear nowhere else, and each
# function checks its range before it forms one.

from libc.errno cimport errno
from libc.string cimport memchr, memcmp, memcpy, memset, strlen
from posix.fcntl cimport O_NONBLOCK, O_RDONLY, open as open_path
from posix.mman cimport MAP_ANON, MAP_FAILED, MAP_FIXED, MAP_PRIVATE, PROT_READ, PROT_WRITE, madvise, mmap
from posix.stat cimport S_ISREG, stat as stat_path, struct_stat
from posix.unistd cimport close as close_descriptor, read as read_descriptor

ctypedef long i64
ctypedef long[::1] Column
ctypedef int[::1] Ints
ctypedef const unsigned char[::1] Bytes
ctypedef unsigned char[::1] MutableBytes
ctypedef const char *Text

cdef enum:
    FAILED = -0x7EADBEEF  # a result after which the caller checks for an exception
    LINE = 64
    SPAN_LIMIT = 256 << 10

cdef extern from * nogil:
    ctypedef unsigned long long u128 "__uint128_t"
    void __builtin_prefetch(const void *, ...)
    int __builtin_ctzl(unsigned long)
    int __builtin_clzl(unsigned long)
    long __sync_fetch_and_add(long *, long)
    long __sync_val_compare_and_swap(long *, long, long)
    bint __sync_bool_compare_and_swap(long *, long, long)
    int __sync_fetch_and_or(int *, int)
    long __atomic_load_n(long *, int)
    int __ATOMIC_ACQUIRE

cdef inline int check(i64 length, i64 at, i64 size) except -1 nogil:
    if (at | size) < 0 or at > length - size:
        raise IndexError
    return 0

cdef inline i64 load16(Bytes data, i64 at) except -1 nogil:
    cdef unsigned short value
    check(data.shape[0], at, 2)
    memcpy(&value, &data[at], 2)
    return value

cdef inline i64 load32(Bytes data, i64 at) except -1 nogil:
    cdef unsigned int value
    check(data.shape[0], at, 4)
    memcpy(&value, &data[at], 4)
    return value

cdef inline i64 load64(Bytes data, i64 at) except? FAILED nogil:
    cdef i64 value
    check(data.shape[0], at, 8)
    memcpy(&value, &data[at], 8)
    return value

cdef inline int store16(MutableBytes out, i64 at, i64 value) except -1 nogil:
    check(out.shape[0], at, 2)
    memcpy(&out[at], &value, 2)

cdef inline int store32(MutableBytes out, i64 at, i64 value) except -1 nogil:
    check(out.shape[0], at, 4)
    memcpy(&out[at], &value, 4)

cdef inline int store64(MutableBytes out, i64 at, i64 value) except -1 nogil:
    check(out.shape[0], at, 8)
    memcpy(&out[at], &value, 8)

cdef inline int store_text(MutableBytes out, i64 at, Text text, i64 size) except -1 nogil:
    check(out.shape[0], at, size)
    memcpy(&out[at], text, size)

cdef inline int copy(MutableBytes out, i64 at, Bytes data, i64 start, i64 size) except -1 nogil:
    check(out.shape[0], at, size)
    check(data.shape[0], start, size)
    memcpy(&out[at], &data[start], size)

cdef inline int fill(MutableBytes out, i64 at, i64 size, i64 byte) except -1 nogil:
    check(out.shape[0], at, size)
    memset(&out[at], byte, size)

cdef inline bint same_bytes(Bytes data, i64 at, Bytes other, i64 start, i64 size) except -1 nogil:
    check(data.shape[0], at, size)
    check(other.shape[0], start, size)
    return memcmp(&data[at], &other[start], size) == 0

cdef inline bint starts_with(Bytes data, i64 at, Text text) except -1 nogil:
    cdef i64 size = strlen(text)
    return 0 <= at <= data.shape[0] - size and memcmp(&data[at], text, size) == 0

cdef inline i64 find_byte(Bytes data, i64 byte, i64 start, i64 end) except -1 nogil:
    check(data.shape[0], start, end - start)
    cdef const unsigned char *found = <const unsigned char *>memchr(&data[start], byte, end - start)
    return start + (found - &data[start]) if found else end

cdef inline void prefetch(Bytes data, i64 at) noexcept nogil:
    __builtin_prefetch(&data[at])  # never faults

cdef inline void prefetch_column(Column column, i64 row) noexcept nogil:
    __builtin_prefetch(&column[row])

cdef inline void prefetch_to_write(Column column, i64 row) noexcept nogil:
    __builtin_prefetch(&column[row], 1)

cdef inline void prefetch_ints(Ints column, i64 row) noexcept nogil:
    __builtin_prefetch(&column[row])

cdef inline void _prefetch_lines(const void *start, i64 size) noexcept nogil:
    cdef i64 line = <i64>start & -LINE, end = <i64>start + min(size, <i64>SPAN_LIMIT)
    while line < end:
        __builtin_prefetch(<const void *>line)
        line += LINE

cdef inline void prefetch_span(Bytes data, i64 at, i64 size) noexcept nogil:
    _prefetch_lines(&data[at], size)

cdef inline void prefetch_rows(Column column, i64 first, i64 last) noexcept nogil:
    _prefetch_lines(&column[first], 8 * (last - first))

cdef inline void prefetch_int_rows(Ints column, i64 first, i64 last) noexcept nogil:
    _prefetch_lines(&column[first], 4 * (last - first))

cdef inline i64 mix(i64 left, i64 right) noexcept nogil:
    cdef u128 product = <u128><unsigned long>left * <unsigned long>right
    return <i64>(product >> 64) ^ <i64>product

cdef inline i64 trailing_zeros(i64 value) noexcept nogil:
    return __builtin_ctzl(value) if value else 64

cdef inline i64 highest_bit(i64 value) noexcept nogil:
    return 63 - __builtin_clzl(value) if value else -1

cdef inline i64 wrap(i64 value) noexcept nogil:
    return value

cdef inline i64 claim(Column column, i64 row, i64 value) except? FAILED nogil:
    check(column.shape[0], row, 1)
    cdef i64 seen = __atomic_load_n(&column[row], __ATOMIC_ACQUIRE)
    return seen or __sync_val_compare_and_swap(&column[row], 0, value)

cdef inline i64 count_up(Column column, i64 row, i64 amount) except? FAILED nogil:
    check(column.shape[0], row, 1)
    return __sync_fetch_and_add(&column[row], amount)

cdef inline int store_max(Column column, i64 row, i64 value) except -1 nogil:
    check(column.shape[0], row, 1)
    cdef i64 seen = column[row]
    while seen < value and not __sync_bool_compare_and_swap(&column[row], seen, value):
        seen = column[row]

cdef inline bint set_bits(Ints column, i64 row, i64 bits) except -1 nogil:
    check(column.shape[0], row, 1)
    return column[row] & bits != bits and __sync_fetch_and_or(&column[row], bits) & bits != bits

cdef inline bint advise(Bytes region, i64 at, i64 size, i64 advice) except -1 nogil:
    check(region.shape[0], at, size)
    return madvise(<void *>&region[at], size, advice) == 0

cdef inline i64 examine_file(Bytes paths, i64 at, Column identity, i64 row) except -2 nogil:
    cdef struct_stat status
    check(paths.shape[0], find_byte(paths, 0, at, paths.shape[0]), 1)
    check(identity.shape[0], 2 * row, 2)
    if stat_path(<const char *>&paths[at], &status) or not S_ISREG(status.st_mode):
        return -1
    identity[2 * row], identity[2 * row + 1] = status.st_dev, status.st_ino
    return status.st_size

cdef inline i64 read_file(Bytes paths, i64 at, MutableBytes out, i64 place, i64 size) except -2 nogil:
    check(paths.shape[0], find_byte(paths, 0, at, paths.shape[0]), 1)
    check(out.shape[0], place, size)
    cdef int descriptor = open_path(<const char *>&paths[at], O_RDONLY | O_NONBLOCK)
    if descriptor < 0:
        return -1
    size = read_descriptor(descriptor, &out[place], size)
    close_descriptor(descriptor)
    return size

cdef inline int map_file(Bytes region, i64 at, i64 size, i64 descriptor) except -1:
    check(region.shape[0], at, size)
    if mmap(<void *>&region[at], size, PROT_READ, MAP_PRIVATE | MAP_FIXED, descriptor, 0) == MAP_FAILED:
        import os
        raise OSError(errno, os.strerror(errno))
