/* Builds, multiplies by and equilibrates the symmetric matrix [[H, Aᵀ], [A, 0]]. */
#include "native.h"
#include "vectors.h"
#include <math.h>

enum { GEOMETRIC_PASSES = 4, RUIZ_PASSES = 3 };
/* Entries this far below the largest of their row say no more about its unit. */
static const double NEGLIGIBLE = 1e-4;

int64_t first_bad_entry(const Entries *entries, const int64_t rows, const int64_t columns) {
    for (int64_t k = 0; k < entries->count; k++) {
        const int64_t row = entries->row[k], column = entries->column[k];
        if (row < 0 || row >= rows || column < 0 || column >= columns ||
            !isfinite(entries->value[k])) {
            return k;
        }
    }
    return -1;
}

static void count_entries(const Entries *entries, const int64_t offset, int64_t *counts) {
    for (int64_t k = 0; k < entries->count; k++) {
        counts[entries->row[k] + offset]++;
        counts[entries->column[k]]++;
    }
}

static void place_entries(Saddle *matrix, const Entries *entries, const int64_t offset,
                          const double share, int64_t *ends) {
    for (int64_t k = 0; k < entries->count; k++) {
        const int64_t row = entries->row[k] + offset, column = entries->column[k];
        matrix->index[ends[row]] = column;
        matrix->value[ends[row]++] = share * entries->value[k];
        matrix->index[ends[column]] = row;
        matrix->value[ends[column]++] = share * entries->value[k];
    }
}

static void merge_duplicates(Saddle *matrix, int64_t *place) {
    int64_t end = 0;
    memset(place, -1, matrix->size * sizeof *place);
    for (int64_t i = 0; i < matrix->size; i++) {
        const int64_t begin = end;
        int64_t from_hessian = 0;
        for (int64_t k = matrix->start[i]; k < matrix->start[i + 1]; k++) {
            const int32_t j = matrix->index[k];
            const double value = matrix->value[k];
            if (j == i) {
                matrix->diagonal[i] += value;
            }
            if (place[j] >= begin) {
                matrix->value[place[j]] += value;
            } else if (value != 0) {
                place[j] = end;
                matrix->index[end] = j;
                matrix->value[end++] = value;
                from_hessian += i < matrix->variables && j < matrix->variables;
            }
        }
        matrix->start[i] = begin;
        matrix->split[i] = begin + from_hessian;
    }
    matrix->start[matrix->size] = end;
}

int64_t assemble_saddle(Saddle *matrix, const Entries *hessian, const Entries *constraints,
                        int64_t *scratch) {
    memset(matrix->start, 0, (matrix->size + 1) * sizeof *matrix->start);
    count_entries(hessian, 0, matrix->start + 1);
    count_entries(constraints, matrix->variables, matrix->start + 1);
    for (int64_t i = 0; i < matrix->size; i++) {
        scratch[i] = matrix->start[i];
        matrix->start[i + 1] += matrix->start[i];
    }
    place_entries(matrix, hessian, 0, 0.5, scratch);
    place_entries(matrix, constraints, matrix->variables, 1, scratch);
    merge_duplicates(matrix, scratch);
    int64_t excess = 0;
    for (int64_t k = 0; k < hessian->count; k++) {
        const int64_t offset = hessian->value[k] == 0 ? 0 : hessian->column[k] - hessian->row[k];
        excess += (offset > 0) - (offset < 0);
    }
    return excess;
}

bool is_diagonally_dominant(const Saddle *matrix) {
    for (int64_t i = 0; i < matrix->variables; i++) {
        double total = 0;
        for (int64_t k = matrix->start[i]; k < matrix->split[i]; k++) {
            total += fabs(matrix->value[k]);
        }
        if (total > 2 * (1 + 1e-12) * matrix->diagonal[i]) {
            return false;
        }
    }
    return true;
}

void saddle_product(const Saddle *matrix, const double *vector, double *product) {
    const int32_t *index = matrix->index;
    const double *value = matrix->value;
    for (int64_t i = 0; i < matrix->size; i++) {
        const int64_t end = matrix->start[i + 1];
        int64_t k = matrix->start[i];
        double even = 0, odd = 0;
        for (; k + 1 < end; k += 2) {
            even += value[k] * vector[index[k]];
            odd += value[k + 1] * vector[index[k + 1]];
        }
        product[i] = even + odd + (k < end ? value[k] * vector[index[k]] : 0);
    }
}

typedef struct {
    double least, most;
} Range;

/* Of the scaled entries of A in one row of the matrix. A row of A with one entry is a bound in
 * disguise, which has no say in its variable's unit. */
INLINE Range scaled_range(const Saddle *matrix, const int64_t i, const double *scale) {
    Range range = {INFINITY, 0};
    for (int64_t k = matrix->split[i]; k < matrix->start[i + 1]; k++) {
        const int32_t j = matrix->index[k];
        if (i >= matrix->variables || matrix->start[j + 1] - matrix->start[j] > 1) {
            const double entry = fabs(matrix->value[k]) * scale[j];
            range.least = smaller(range.least, entry);
            range.most = larger(range.most, entry);
        }
    }
    return range;
}

/* Geometric means undo any scaling that the data came with, which largest entries alone do not. */
static void scale_geometrically(const Saddle *matrix, double *scale) {
    for (int64_t i = matrix->size - 1; i >= 0; i--) {
        const Range range = scaled_range(matrix, i, scale);
        if (range.most > 0) {
            scale[i] = 1 / (range.most * sqrt(larger(range.least / range.most, NEGLIGIBLE)));
        }
    }
}

static double typical_curvature(const Saddle *matrix, const double *scale) {
    double logarithms = 0, count = 0;
    for (int64_t i = 0; i < matrix->variables; i++) {
        if (matrix->diagonal[i] > 0) {
            logarithms += log(matrix->diagonal[i] * scale[i] * scale[i]);
            count++;
        }
    }
    return count ? exp(logarithms / count) : 1;
}

double equilibrate(const Saddle *matrix, double *unit) {
    double *scale = unit;
    for (int64_t i = 0; i < matrix->size; i++) {
        scale[i] = 1;
    }
    for (int pass = 0; pass < GEOMETRIC_PASSES; pass++) {
        scale_geometrically(matrix, scale);
    }
    const double curvature = typical_curvature(matrix, scale);
    /* Ruiz's method. No entry of a convex H exceeds its diagonal, so that stands for all of it. */
    for (int pass = 0; pass < RUIZ_PASSES; pass++) {
        for (int64_t i = 0; i < matrix->size; i++) {
            const double own = i < matrix->variables ? matrix->diagonal[i] / curvature : 0;
            const double most = larger(scaled_range(matrix, i, scale).most, sqrt(larger(own, 0)));
            if (most > 0) {
                scale[i] = i < matrix->variables ? sqrt(scale[i] / most) : 1 / most;
            }
        }
    }
    for (int64_t i = matrix->variables; i < matrix->size; i++) {
        unit[i] = 1 / scale[i];
    }
    return curvature;
}
