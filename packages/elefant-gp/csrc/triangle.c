/* The one pass over a triangular factor that BLAS does not offer. */
#include "native.h"

void squares_below_diagonal(const double *matrix, const int64_t size, double *by_row,
                            double *by_column) {
    memset(by_column, 0, size * sizeof(double));
    for (int64_t row = 0; row < size; row++) {
        realv total = {0};
        for (int64_t column = 0; column < row; column += LANES) {
            const int64_t left = row - column;
            const realv value = vload_some(matrix + row * size + column, left, 0);
            total += value * value;
            const realv before = vload_some(by_column + column, left, 0);
            vstore_some(by_column + column, left, before + value * value);
        }
        by_row[row] = vsum(total);
    }
}
