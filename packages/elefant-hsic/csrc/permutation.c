/* The statistic of a permutation test on full matrices. */
#include "native.h"

enum { SUMS = 8 };

void permuted_products(const float *restrict k, const float *restrict l, const int64_t size,
                       const int32_t *restrict permutations, const int64_t count,
                       double *restrict out) {
    memset(out, 0, sizeof(double) * count);
    /* A row of k serves all the permutations while it is in cache. */
    for (int64_t row = 0; row < size; row++) {
        const float *first = k + row * size;
        for (int64_t number = 0; number < count; number++) {
            const int32_t *order = permutations + number * size;
            const float *second = l + order[row] * size;
            const float *next = l + permutations[(number + 1) % count * size + row] * size;
            float sums[SUMS] = {0};
            int64_t at = 0;
            for (; at + SUMS <= row; at += SUMS) {
                /* The gathers come in no order, so the next row is fetched ahead of them. */
                __builtin_prefetch(next + min_int(2 * at, size - 1));
                for (int lane = 0; lane < SUMS; lane++) {
                    sums[lane] += first[at + lane] * second[order[at + lane]];
                }
            }
            double total = 0;
            for (; at < row; at++) {
                total += first[at] * second[order[at]];
            }
            for (int lane = 0; lane < SUMS; lane++) {
                total += sums[lane];
            }
            out[number] += 2 * total + first[row] * second[order[row]];
        }
    }
}
