/* Copies some columns of sparse rows. */
#include "rows.h"

int64_t take_columns(const Rows *given, const int64_t count, const int32_t *places,
                     int64_t *restrict starts, int32_t *restrict indices, double *restrict values) {
    const Rows rows = *given;
    int64_t kept = starts[0] = 0;
    for (int64_t row = 0; row < count; row++) {
        /* Each entry is written and then perhaps overwritten, as a branch would be mispredicted. */
        for (int64_t at = rows.starts[row]; at < rows.starts[row + 1]; at++) {
            indices[kept] = places[rows.indices[at]];
            values[kept] = value_at(&rows, rows.single, at);
            kept += indices[kept] >= 0;
        }
        starts[row + 1] = kept;
    }
    return kept;
}
