/* The sums over a pair of tiles from which every form of HSIC follows. */
#include "native.h"

void add_tile_moments(const double *restrict k, const double *restrict l, const int64_t rows,
                      const int64_t columns, double *restrict products, double *restrict by_row,
                      double *restrict by_column) {
    realv both = vsplat(0);
    realv k_squares = vsplat(0);
    realv l_squares = vsplat(0);
    for (int64_t row = 0; row < rows; row++) {
        realv k_sum = vsplat(0);
        realv l_sum = vsplat(0);
        for (int64_t at = 0; at < columns; at += LANES) {
            const int64_t left = columns - at;
            const realv x = vload_some(k + row * columns + at, left, 0);
            const realv y = vload_some(l + row * columns + at, left, 0);
            both += x * y;
            k_squares += x * x;
            l_squares += y * y;
            k_sum += x;
            l_sum += y;
            vstore_some(by_column + at, left, vload_some(by_column + at, left, 0) + x);
            double *second = by_column + columns + at;
            vstore_some(second, left, vload_some(second, left, 0) + y);
        }
        by_row[row] += vsum(k_sum);
        by_row[rows + row] += vsum(l_sum);
    }
    products[0] += vsum(both);
    products[1] += vsum(k_squares);
    products[2] += vsum(l_squares);
}
