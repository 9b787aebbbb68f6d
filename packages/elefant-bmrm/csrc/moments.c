/* Second moments of the rows. */
#include "rows.h"

void squared_norms(const Rows *rows, const int64_t begin, const int64_t end, double *out) {
    for (int64_t row = begin; row < end; row++) {
        if (rows->starts) {
            double sum = 0;
            for (int64_t at = rows->starts[row]; at < rows->starts[row + 1]; at++) {
                sum += value_at(rows, rows->single, at) * value_at(rows, rows->single, at);
            }
            out[row] = sum;
            continue;
        }
        realv sums = vsplat(0);
        for (int64_t feature = 0; feature < rows->width; feature += LANES) {
            const realv x = dense_values(rows, rows->single, row, feature, rows->width - feature);
            sums += x * x;
        }
        out[row] = vsum(sums);
    }
}

INLINE void add_outer_product(const Rows *rows, const bool single, const int64_t row,
                              const double factor, double *restrict out) {
    const int64_t size = rows->width + 1;
    const int64_t begin = rows->starts[row];
    double *last = out + rows->width * size;
    for (int64_t at = begin; at < rows->starts[row + 1]; at++) {
        const double scaled = factor * value_at(rows, single, at);
        double *line = out + rows->indices[at] * size;
        for (int64_t other = begin; other <= at; other++) {
            line[rows->indices[other]] += scaled * value_at(rows, single, other);
        }
        last[rows->indices[at]] += scaled;
    }
    last[rows->width] += factor;
}

void sparse_gram(const Rows *rows, const int64_t *index, const double *factors, const int64_t count,
                 double *out) {
    for (int64_t at = 0; at < count; at++) {
        if (rows->single) {
            add_outer_product(rows, true, index[at], factors[at], out);
        } else {
            add_outer_product(rows, false, index[at], factors[at], out);
        }
    }
}
