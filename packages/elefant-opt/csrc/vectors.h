/* Level-1 operations, inlined because most vectors here are too short to pay for a call. */
#pragma once
#include <elefant/simd.h>

INLINE real dot(const int64_t size, const real *a, const real *b) {
    realv even = {0}, odd = {0};
    int64_t i = 0;
    for (; i + 2 * LANES <= size; i += 2 * LANES) {
        even += vload(a + i) * vload(b + i);
        odd += vload(a + i + LANES) * vload(b + i + LANES);
    }
    for (; i < size; i += LANES) {
        even += vload_some(a + i, size - i, 0) * vload_some(b + i, size - i, 0);
    }
    return vsum(even + odd);
}

INLINE void add_multiple(const int64_t size, const real factor, const real *restrict source,
                         real *restrict target) {
    for (int64_t i = 0; i < size; i++) {
        target[i] += factor * source[i];
    }
}

/* Unlike fmax and fmin, these compile to one instruction. They return `b` if either is NaN. */
INLINE double larger(const double a, const double b) {
    return a > b ? a : b;
}

INLINE double smaller(const double a, const double b) {
    return a < b ? a : b;
}

INLINE double clamp(const double value, const double low, const double high) {
    return smaller(larger(value, low), high);
}
