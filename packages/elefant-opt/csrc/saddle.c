/* Builds and multiplies by the symmetric matrix [[H, Aᵀ], [A, 0]]. */
#include "saddle.h"
#include "arena.h"
#include <math.h>

/* H may be indefinite by this share of its diagonal, as rounded data often are. */
static const double ROUNDED = 1e-4;

INLINE int64_t line_start(const Matrix *matrix, const int64_t line) {
    return matrix->start ? matrix->start[line] : line * matrix->length;
}

INLINE int64_t place_of(const Matrix *matrix, const int64_t line, const int64_t k) {
    return matrix->start ? matrix->index[k] : k - line * matrix->length;
}

#define FOR_NONZEROS(matrix, line, k)                                                              \
    for (int64_t line = 0; line < (matrix)->lines; line++)                                         \
        for (int64_t k = line_start(matrix, line), end = line_start(matrix, line + 1); k < end;    \
             k++)                                                                                  \
            if ((matrix)->value[k] != 0)

static bool is_well_formed(const Matrix *matrix) {
    bool sound = matrix->start[0] == 0 && matrix->start[matrix->lines] <= matrix->stored;
    for (int64_t line = 0; line < matrix->lines; line++) {
        sound &= matrix->start[line] <= matrix->start[line + 1];
    }
    const int64_t count = sound ? matrix->start[matrix->lines] : 0;
    for (int64_t k = 0; k < count; k++) {
        sound &= (uint64_t)matrix->index[k] < (uint64_t)matrix->length;
    }
    return sound;
}

/* Without branches, so that it runs in vectors. */
INLINE bool survey_line(Matrix *matrix, const int64_t line, const bool dense) {
    const int64_t begin = line_start(matrix, line), count = line_start(matrix, line + 1) - begin;
    const double *value = matrix->value + begin;
    const int64_t *index = dense ? NULL : matrix->index + begin;
    int64_t nonzeros = 0, later = 0, earlier = 0, faults = 0, falls = 0;
    for (int64_t k = 0; k < count; k++) {
        const int64_t place = dense ? k : index[k], used = value[k] != 0;
        nonzeros += used;
        later += used & (place > line);
        earlier += used & (place < line);
        faults += !(fabs(value[k]) < INFINITY);
    }
    for (int64_t k = 1; !dense && k < count; k++) {
        falls += index[k] <= index[k - 1];
    }
    matrix->nonzeros += nonzeros;
    matrix->above += matrix->by_columns ? earlier : later;
    matrix->below += matrix->by_columns ? later : earlier;
    matrix->unsorted |= falls > 0;
    return !faults;
}

static void find_fault(Matrix *matrix) {
    FOR_NONZEROS(matrix, line, k) {
        if (!isfinite(matrix->value[k])) {
            matrix->bad_row = matrix->by_columns ? place_of(matrix, line, k) : line;
            matrix->bad_column = matrix->by_columns ? line : place_of(matrix, line, k);
            matrix->bad_value = matrix->value[k];
            return;
        }
    }
}

Survey survey_matrix(Matrix *matrix) {
    if (matrix->start && !is_well_formed(matrix)) {
        return MALFORMED;
    }
    for (int64_t line = 0; line < matrix->lines; line++) {
        if (!(matrix->start ? survey_line(matrix, line, false) : survey_line(matrix, line, true))) {
            find_fault(matrix);
            return NOT_FINITE;
        }
    }
    return SOUND;
}

int64_t lay_out_saddle(Saddle *matrix, double *memory) {
    Arena arena = arena_in(memory);
    TAKE(&arena, matrix->start, matrix->size + 1);
    TAKE(&arena, matrix->split, matrix->size);
    TAKE(&arena, matrix->diagonal, matrix->size);
    TAKE(&arena, matrix->unit, matrix->size);
    TAKE(&arena, matrix->index, matrix->entries);
    TAKE(&arena, matrix->value, matrix->entries);
    return doubles_in(arena);
}

/* Whether a square matrix stores the mirror image of each entry. `next` is scratch. */
static bool is_symmetric(const Matrix given, int64_t *restrict next) {
    bool same = !given.unsorted;
    for (int64_t line = 0; line < given.lines && same; line++) {
        next[line] = line_start(&given, line);
    }
    for (int64_t line = 0; line < given.lines && same; line++) {
        for (int64_t place = 0; !given.start && place < line; place++) {
            same &= given.value[line * given.length + place] ==
                    given.value[place * given.length + line];
        }
        for (int64_t k = line_start(&given, line); given.start && k < given.start[line + 1] && same;
             k++) {
            const int64_t place = given.index[k], mirror = next[place]++;
            same = mirror < given.start[place + 1] && given.index[mirror] == line &&
                   given.value[mirror] == given.value[k];
        }
    }
    return same;
}

/* A given matrix in the saddle: where its lines and its places begin there, the share of its
 * values that goes in, and whether its transpose goes in too. */
typedef struct {
    Matrix given;
    int64_t first_line, first_place;
    double share;
    bool mirrored;
} Block;

static void count_entries(const Block block, int64_t *restrict counts) {
    const Matrix *given = &block.given;
    for (int64_t line = 0; line < given->lines; line++) {
        const int64_t begin = line_start(given, line), end = line_start(given, line + 1);
        for (int64_t k = begin; k < end; k++) {
            counts[block.first_line + line] += given->value[k] != 0;
        }
        for (int64_t k = begin; block.mirrored && k < end; k++) {
            counts[block.first_place + place_of(given, line, k)] += given->value[k] != 0;
        }
    }
}

static void place_entries(Saddle *matrix, const Block block, int64_t *restrict ends) {
    const Matrix *given = &block.given;
    int32_t *restrict index = matrix->index;
    double *restrict value = matrix->value;
    for (int64_t line = 0; line < given->lines; line++) {
        int64_t at = ends[block.first_line + line];
        for (int64_t k = line_start(given, line), end = line_start(given, line + 1); k < end; k++) {
            if (given->value[k] != 0) {
                index[at] = block.first_place + place_of(given, line, k);
                value[at++] = block.share * given->value[k];
            }
        }
        ends[block.first_line + line] = at;
    }
    if (!block.mirrored) {
        return;
    }
    FOR_NONZEROS(given, line, k) {
        const int64_t at = ends[block.first_place + place_of(given, line, k)]++;
        index[at] = block.first_line + line;
        value[at] = block.share * given->value[k];
    }
}

static void merge_duplicates(Saddle *matrix) {
    double *place = matrix->unit; /* free until `equilibrate`, and exact for any count */
    int64_t end = 0;
    for (int64_t i = 0; i < matrix->size; i++) {
        place[i] = -1;
    }
    for (int64_t i = 0; i < matrix->size; i++) {
        const int64_t begin = end, stop = matrix->start[i + 1];
        int32_t previous = -1;
        for (int64_t k = matrix->start[i]; k < stop; k++) {
            const int32_t j = matrix->index[k];
            if (place[j] >= begin) {
                matrix->value[(int64_t)place[j]] += matrix->value[k];
                continue;
            }
            place[j] = end;
            matrix->index[end] = j;
            matrix->value[end++] = matrix->value[k];
            matrix->sorted &= j > previous;
            previous = j;
        }
        matrix->start[i] = begin;
    }
    matrix->start[matrix->size] = end;
}

static void find_splits(Saddle *matrix) {
    for (int64_t i = 0; i < matrix->size; i++) {
        const int64_t end = i < matrix->variables ? matrix->start[i + 1] : 0;
        int64_t k = matrix->start[i];
        matrix->diagonal[i] = 0;
        for (; k < end && matrix->index[k] < matrix->variables; k++) {
            if (matrix->index[k] == i) {
                matrix->diagonal[i] = matrix->value[k];
            }
        }
        matrix->split[i] = k;
    }
}

void assemble_saddle(Saddle *matrix, const Matrix *hessian, const Matrix *constraints,
                     const double *diagonal) {
    int64_t *ends = matrix->split;
    const bool symmetric = is_symmetric(*hessian, ends);
    const int64_t first_line = constraints->by_columns ? 0 : matrix->variables;
    const Block blocks[] = {{*hessian, 0, 0, symmetric ? 1 : 0.5, !symmetric},
                            {*constraints, first_line, matrix->variables - first_line, 1, true}};
    memset(matrix->start, 0, (matrix->size + 1) * sizeof *matrix->start);
    count_entries(blocks[0], matrix->start + 1);
    count_entries(blocks[1], matrix->start + 1);
    for (int64_t i = 0; i < matrix->size; i++) {
        ends[i] = matrix->start[i];
        matrix->start[i + 1] += matrix->start[i];
    }
    place_entries(matrix, blocks[0], ends);
    place_entries(matrix, blocks[1], ends);
    matrix->sorted = true;
    if (!symmetric || constraints->unsorted) {
        merge_duplicates(matrix);
    }
    matrix->entries = matrix->start[matrix->size];
    find_splits(matrix);
    if (diagonal) {
        memcpy(matrix->diagonal, diagonal, matrix->variables * sizeof *diagonal);
    }
    equilibrate(matrix);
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

/* Rows with so large a diagonal have no effect, which leaves a factorisation of H. */
void pose_convexity(const Saddle *matrix, double *diagonal) {
    for (int64_t i = 0; i < matrix->size; i++) {
        const double scale = matrix->curvature / (matrix->unit[i] * matrix->unit[i]);
        const double own = ROUNDED * fabs(matrix->diagonal[i]) + 1e-10 * scale;
        diagonal[i] = i < matrix->variables ? own : -1e60 / scale;
    }
}

void saddle_product(const Saddle *matrix, const double *vector, double *product) {
    for (int64_t i = 0; i < matrix->size; i++) {
        const int64_t begin = matrix->start[i], end = matrix->start[i + 1];
        const int64_t split = end - begin < LONG_RUN ? begin : matrix->split[i];
        product[i] = sum_entries(matrix, begin, split, vector).total +
                     sum_entries(matrix, split, end, vector).total;
    }
}
