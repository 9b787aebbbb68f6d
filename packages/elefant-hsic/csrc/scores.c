/* The Gaussian kernel's HSIC with each feature in turn taken out of the distance, or put in. */
#include <elefant/elementary.h>

#include "native.h"

void add_gauss_scores(const double *restrict bases, const double *restrict weights,
                      const int64_t rows, const int64_t columns, const double *restrict left,
                      const double *restrict right, const int64_t features, const double sign,
                      double *restrict scores) {
    for (int64_t at = 0; at < features; at += LANES) {
        const int64_t count = features - at;
        realv total = vsplat(0);
        for (int64_t row = 0; row < rows; row++) {
            const realv x = vload_some(left + row * features + at, count, 0);
            for (int64_t column = 0; column < columns; column++) {
                const int64_t pair = row * columns + column;
                if (weights[pair] == 0) {
                    continue;
                }
                const realv gap = x - vload_some(right + column * features + at, count, 0);
                total += weights[pair] * vexp(vmin(-bases[pair] - sign * gap * gap, vsplat(0)));
            }
        }
        vstore_some(scores + at, count, vload_some(scores + at, count, 0) + total);
    }
}
