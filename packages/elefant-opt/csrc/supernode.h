/* One supernode of a `Factor`. */
#pragma once
#include "native.h"

/* A column of at most THIN entries is too short for vectors, so it is left on its own. */
enum { MAX_WIDTH = 64, THIN = 12, NONE = -1 };
/* The kernels read whole vectors, past the end of the last panel. */
enum { SPARE = 16 };

typedef struct {
    int64_t first, width, height;
    const int32_t *rows;
    double *values;
} Panel;

INLINE Panel panel_of(const Factor *factor, const int64_t supernode) {
    return (Panel){
        .first = factor->first[supernode],
        .width = factor->first[supernode + 1] - factor->first[supernode],
        .height = factor->row_start[supernode + 1] - factor->row_start[supernode],
        .rows = factor->rows + factor->row_start[supernode],
        .values = factor->values + factor->value_start[supernode],
    };
}

INLINE bool is_thin(const int64_t width, const int64_t height) {
    return width == 1 && height <= THIN;
}

/* The place of a row among those of a panel, which is `from` or later. */
INLINE int64_t find_row(const Panel panel, const int32_t row, int64_t from) {
    if (row < panel.first + panel.width) {
        return row - panel.first;
    }
    for (int64_t span = panel.height - from; span > 1; span -= span / 2) {
        from += panel.rows[from + span / 2] <= row ? span / 2 : 0;
    }
    return from;
}

INLINE void load_entries(Factor *factor) {
    const int64_t bytes = (factor->value_count + SPARE) * sizeof *factor->values;
    if (factor->target) {
        memset(factor->values, 0, bytes);
        for (int64_t k = 0; k < factor->placed; k++) {
            factor->values[factor->target[k]] = factor->loaded[k];
        }
    } else {
        memcpy(factor->values, factor->loaded, bytes);
    }
    factor->wrong_pivots = 0;
}

/* What `factor_supernodes` and `substitute` turn to when there are `low` parts (precise.c). */
int64_t factor_precisely(const Saddle *matrix, const double *diagonal, Factor *factor,
                         int64_t begin);
void substitute_precisely(const Factor *factor, const double *right, double *solution);
