#include "distances.h"

INLINE void rows_of_kind(const Kind kind, const double *vector, const Points *rows,
                         const int32_t *targets, const int64_t count, double *out) {
    for (int64_t at = 0; at < count; at++) {
        const void *row = row_address(rows, targets[at]);
        out[at] = rows->single ? row_distance(kind, true, vector, row, rows->features)
                               : row_distance(kind, false, vector, row, rows->features);
    }
}

void measure_rows(const Kind kind, const double *vector, const Points *rows, const int32_t *targets,
                  const int64_t count, double *out) {
    FOR_KIND(kind, rows_of_kind, vector, rows, targets, count, out);
}

void release(Source *source) {
    if (source->space->kind == LEVENSHTEIN && source->index >= 0) {
        mark_pattern(source, false);
    }
    source->index = -1;
}

void aim(Source *source, const int64_t index) {
    const Points *points = &source->space->sources;
    release(source);
    source->index = index;
    if (source->space->kind == LEVENSHTEIN) {
        mark_pattern(source, true);
    } else if (points->single) {
        double *widened = source->scratch;
        for (int64_t feature = 0; feature < points->features; feature++) {
            widened[feature] = coordinate(points, index, feature);
        }
        source->vector = widened;
    } else if (points->values) {
        source->vector = (const double *)row_address(points, index);
    }
}

static void measure_foreign(const Source *source, const int32_t *targets, const int64_t count,
                            const double bound, double *out) {
    Space *space = source->space;
    bool valid = !space->failed;
    if (valid && space->kind != C_FUNCTION) {
        valid = space->callback(source->index, targets, count, bound, out);
    }
    for (int64_t at = 0; valid && at < count; at++) {
        if (space->kind == C_FUNCTION) {
            const double *row = (const double *)row_address(&space->targets, targets[at]);
            out[at] = space->function(source->vector, row, space->targets.features);
        }
        valid = out[at] >= 0 && (out[at] < INFINITY || bound < INFINITY);
    }
    if (!valid) {
        /* Zeros end construction and search at once, and Python discards the result. */
        space->failed = true;
        memset(out, 0, count * sizeof *out);
    }
}

void measure(Source *source, const int32_t *targets, const int64_t count, const double bound,
             double *out) {
    const Space *space = source->space;
    source->measured += count;
    if (on_vectors(space->kind)) {
        measure_rows(space->kind, source->vector, &space->targets, targets, count, out);
    } else if (space->kind == LEVENSHTEIN) {
        for (int64_t at = 0; at < count; at++) {
            out[at] = edit_distance(source, targets[at], bound);
        }
    } else if (count > 0) {
        measure_foreign(source, targets, count, bound, out);
    }
}
