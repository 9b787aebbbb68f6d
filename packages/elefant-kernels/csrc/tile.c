/* Walks over a tile strip by strip, and stores each strip or multiplies it by coefficients. */
#include <stddef.h>

#include "strip.h"

/* The panels of one strip should stay in L2 while the rows pass by. */
enum { PANEL_BUDGET = 256 * 1024 };

/* A strip, and the columns of it that lie within the tile. */
typedef struct {
    Strip strip;
    int64_t skipped;
    int64_t used;
} Cursor;

static void start(Cursor *cursor, const Tile *tile) {
    cursor->strip.row = tile->row_begin;
    cursor->strip.height = 0;
    cursor->strip.column = tile->column_begin - tile->column_begin % PANEL;
    cursor->strip.width = 0;
}

/* Computes the next strip, going down before going right. False once the tile is done. */
static bool advance(Cursor *cursor, const Points *rows, const Points *columns, const Tile *tile,
                    const Base base) {
    Strip *strip = &cursor->strip;
    strip->row += strip->height;
    if (strip->row >= tile->row_end) {
        strip->row = tile->row_begin;
        strip->column += strip->width;
    }
    if (strip->column >= tile->column_end || strip->row >= tile->row_end) {
        return false;
    }
    const bool packed = columns->panels != NULL;
    const int64_t affordable = PANEL_BUDGET / sizeof(real) / max_int(rows->features, 1);
    const int64_t widest = packed ? min_int(STRIP_CAPACITY / HEIGHT, affordable) : STRIP_CAPACITY;
    const int64_t remaining = (tile->column_end - strip->column + PANEL - 1) / PANEL;
    strip->width = PANEL * min_int(max_int(widest / PANEL, 1), remaining);
    strip->height = min_int(packed ? HEIGHT : 1, tile->row_end - strip->row);
    cursor->skipped = max_int(tile->column_begin - strip->column, 0);
    cursor->used = min_int(strip->width, tile->column_end - strip->column) - cursor->skipped;
    TYPED(compute_strip)(rows, columns, base, strip);
    return true;
}

void TYPED(fill_tile)(const Points *rows, const Points *columns, const Tile *tile,
                      const Profile *profile, real *out, const int64_t stride) {
    Cursor cursor;
    const Strip *strip = &cursor.strip;
    for (start(&cursor, tile); advance(&cursor, rows, columns, tile, profile->base);) {
        const int64_t column = strip->column + cursor.skipped - tile->column_begin;
        for (int64_t row = 0; row < strip->height; row++) {
            const real *bases = strip->values + row * strip->width + cursor.skipped;
            real *target = out + (strip->row + row - tile->row_begin) * stride + column;
            TYPED(apply_profile)(profile, bases, cursor.used, target, NULL);
        }
    }
}

/* Adds each of `height` lines times `alpha` to its place in `out`. `height` is a constant. */
INLINE void add_products(const int height, const real *lines, const int64_t width,
                         const real *alpha, const int64_t count, double *out,
                         const int64_t outputs) {
    realv sums[HEIGHT];
    const int64_t whole = count - count % LANES;
#pragma GCC unroll 8
    for (int row = 0; row < height; row++) {
        sums[row] = vload_some(lines + row * width + whole, count - whole, 0) *
                    vload_some(alpha + whole, count - whole, 0);
    }
    for (int64_t at = 0; at < whole; at += LANES) {
#pragma GCC unroll 8
        for (int row = 0; row < height; row++) {
            sums[row] += vload(lines + row * width + at) * vload(alpha + at);
        }
    }
#pragma GCC unroll 8
    for (int row = 0; row < height; row++) {
        out[row * outputs] += vsum(sums[row]);
    }
}

void TYPED(multiply_tile)(const Points *rows, const Points *columns, const Tile *tile,
                          const Profile *profile, const real *alpha, const int64_t stride,
                          const int64_t outputs, double *out) {
    Cursor cursor;
    Strip *strip = &cursor.strip;
    for (start(&cursor, tile); advance(&cursor, rows, columns, tile, profile->base);) {
        const int64_t width = strip->width;
        TYPED(apply_profile)(profile, strip->values, strip->height * width, strip->values, NULL);
        const real *lines = strip->values + cursor.skipped;
        const int64_t column = strip->column + cursor.skipped - tile->column_begin;
        for (int64_t output = 0; output < outputs; output++) {
            const real *weights = alpha + output * stride + column;
            double *target = out + (strip->row - tile->row_begin) * outputs + output;
            if (strip->height == HEIGHT) {
                add_products(HEIGHT, lines, width, weights, cursor.used, target, outputs);
                continue;
            }
            for (int64_t row = 0; row < strip->height; row++) {
                add_products(1, lines + row * width, width, weights, cursor.used,
                             target + row * outputs, outputs);
            }
        }
    }
}
