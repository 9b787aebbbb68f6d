/* Products of a vector with some rows of a matrix, added up in double precision. */
#include "native.h"

void TYPED(add_rows)(const real *restrict store, const int64_t stride, const int64_t *slots,
                     const double *weights, const int64_t count, const int64_t begin,
                     const int64_t end, double *restrict out) {
    int64_t row = 0;
    /* Four rows at a time, for a quarter of the traffic on `out`. */
    for (; row + 4 <= count; row += 4) {
        const real *restrict first = store + slots[row] * stride;
        const real *restrict second = store + slots[row + 1] * stride;
        const real *restrict third = store + slots[row + 2] * stride;
        const real *restrict fourth = store + slots[row + 3] * stride;
        const double *weight = weights + row;
        for (int64_t at = begin; at < end; at++) {
            out[at] += weight[0] * first[at] + weight[1] * second[at] + weight[2] * third[at] +
                       weight[3] * fourth[at];
        }
    }
    for (; row < count; row++) {
        const real *restrict values = store + slots[row] * stride;
        for (int64_t at = begin; at < end; at++) {
            out[at] += weights[row] * values[at];
        }
    }
}

void TYPED(dot_rows)(const real *restrict store, const int64_t stride, const int64_t *slots,
                     const int64_t count, const double *restrict weights, double *restrict out) {
    enum { SUMS = 32 };
    for (int64_t row = 0; row < count; row++) {
        const real *restrict values = store + slots[row] * stride;
        const real *later = store + slots[min_int(row + 4, count - 1)] * stride;
        double sums[SUMS] = {0};
        double total = 0;
        int64_t at = 0;
        for (; at + SUMS <= stride; at += SUMS) {
            __builtin_prefetch(later + at);
            __builtin_prefetch(later + at + SUMS / 2);
            for (int lane = 0; lane < SUMS; lane++) {
                sums[lane] += weights[at + lane] * values[at + lane];
            }
        }
        for (; at < stride; at++) {
            total += weights[at] * values[at];
        }
        for (int lane = 0; lane < SUMS / 4; lane++) {
            total += (sums[lane] + sums[lane + 8]) + (sums[lane + 16] + sums[lane + 24]);
        }
        out[row] = total;
    }
}
