/* Second moments of the rows. */
#include <math.h>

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

int64_t pick_rows(const double *bends, const int64_t count, const double rate, int64_t *index) {
    int64_t picked = 0;
    double sum = 0.5;
    for (int64_t row = 0; row < count; row++) {
        sum += rate * bends[row] < 1 ? rate * bends[row] : 1;
        index[picked] = row;
        picked += (bends[row] > 0) & (sum >= picked + 1);
    }
    return picked;
}

void scaled_rows(const Rows *rows, const int64_t *index, const double *factors, const int64_t count,
                 double *out) {
    const int64_t size = rows->single ? sizeof(float) : sizeof(double);
    for (int64_t at = 0; at < count; at++, out += rows->width + 1) {
        const int64_t ahead = index[min_int(at + 4, count - 1)] * rows->stride;
        prefetch_bytes(rows->values, ahead * size, (ahead + min_int(rows->width, 128)) * size);
        const double root = sqrt(factors[at]);
        for (int64_t feature = 0; feature < rows->width; feature += LANES) {
            const int64_t rest = rows->width - feature;
            const realv x = dense_values(rows, rows->single, index[at], feature, rest);
            vstore_some(out + feature, rest, root * x);
        }
        out[rows->width] = root;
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
