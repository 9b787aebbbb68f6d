/* One supernode of a `Factor`. */
#pragma once
#include "native.h"

enum { MAX_WIDTH = 64, NONE = -1 };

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
