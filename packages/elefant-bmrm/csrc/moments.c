/* Second moments of the rows. */
#include <math.h>

#include "rows.h"

/* A tile of scaled rows stays in L1, and the sums of a block in registers. */
enum { TILE_VALUES = 4096, BLOCK = VECTOR_BYTES == 64 ? 8 : 4, BLOCK_VECTORS = 3 };
#define UNROLLED _Pragma("GCC unroll 8")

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

INLINE void scale_rows(const Rows *rows, const int64_t *index, const double *factors,
                       const int64_t count, const int64_t stride, double *out) {
    const int64_t size = rows->single ? sizeof(float) : sizeof(double);
    for (int64_t at = 0; at < count; at++, out += stride) {
        const int64_t ahead = index[min_int(at + 8, count - 1)] * rows->stride;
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

void scaled_rows(const Rows *rows, const int64_t *index, const double *factors, const int64_t count,
                 double *out) {
    scale_rows(rows, index, factors, count, rows->width + 1, out);
}

/* Adds to BLOCK lines of `out` from `line` on, in `vectors` vectors from `column` on. */
INLINE void add_block_products(const double *tile, const int64_t height, const int64_t stride,
                               const int64_t side, const int64_t line, const int64_t column,
                               const int vectors, double *out) {
    realv sums[BLOCK][BLOCK_VECTORS], entries[BLOCK_VECTORS];
    UNROLLED for (int k = 0; k < BLOCK; k++) {
        UNROLLED for (int v = 0; v < vectors; v++) {
            sums[k][v] = vsplat(0);
        }
    }
    for (const double *z = tile; z < tile + height * stride; z += stride) {
        UNROLLED for (int v = 0; v < vectors; v++) {
            entries[v] = vload(z + column + v * LANES);
        }
        UNROLLED for (int k = 0; k < BLOCK; k++) {
            UNROLLED for (int v = 0; v < vectors; v++) {
                sums[k][v] += z[line + k] * entries[v];
            }
        }
    }
    UNROLLED for (int k = 0; k < BLOCK; k++) {
        UNROLLED for (int v = 0; v < vectors; v++) {
            const int64_t rest = side - column - v * LANES;
            if (line + k < side) {
                double *own = out + (line + k) * side + column + v * LANES;
                vstore_some(own, rest, vload_some(own, rest, 0) + sums[k][v]);
            }
        }
    }
}

/* BLAS takes up to twice as long on so few columns. */
static void add_dense_gram(const Rows *rows, const int64_t *index, const double *factors,
                           const int64_t count, double *out) {
    _Alignas(VECTOR_BYTES) double tile[TILE_VALUES];
    const int64_t side = rows->width + 1, stride = (side + BLOCK - 1) / BLOCK * BLOCK;
    memset(tile, 0, min_int(count * stride, TILE_VALUES) * sizeof *tile);
    for (int64_t first = 0; first < count; first += TILE_VALUES / stride) {
        const int64_t height = min_int(TILE_VALUES / stride, count - first);
        scale_rows(rows, index + first, factors + first, height, stride, tile);
        for (int64_t line = 0; line < side; line += BLOCK) {
            const int64_t end = min_int(line + BLOCK, side);
            for (int64_t column = 0; column < end; column += BLOCK_VECTORS * LANES) {
                if (end - column > 2 * LANES) {
                    add_block_products(tile, height, stride, side, line, column, 3, out);
                } else if (end - column > LANES) {
                    add_block_products(tile, height, stride, side, line, column, 2, out);
                } else {
                    add_block_products(tile, height, stride, side, line, column, 1, out);
                }
            }
        }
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

void add_gram(const Rows *given, const int64_t *index, const double *factors, const int64_t count,
              double *out) {
    const Rows rows = *given;
    if (!rows.starts) {
        add_dense_gram(&rows, index, factors, count, out);
    }
    for (int64_t at = 0; rows.starts && at < count; at++) {
        if (rows.single) {
            add_outer_product(&rows, true, index[at], factors[at], out);
        } else {
            add_outer_product(&rows, false, index[at], factors[at], out);
        }
    }
    const int64_t side = rows.width + 1;
    for (int64_t top = 0; top < side; top += BLOCK) {
        for (int64_t column = 0; column < top + BLOCK; column++) {
            for (int64_t line = max_int(top, column + 1); line < min_int(top + BLOCK, side);
                 line++) {
                out[column * side + line] = out[line * side + column];
            }
        }
    }
}

void add_column_squares(const Rows *rows, const double *factors, const int64_t count,
                        double *restrict out) {
    for (int64_t row = 0; row < count; row++) {
        for (int64_t at = rows->starts[row]; at < rows->starts[row + 1]; at++) {
            const double value = value_at(rows, rows->single, at);
            out[rows->indices[at]] += factors[row] * value * value;
        }
    }
}
