/* Left-looking supernodal LDLᵀ of a quasi-definite matrix: Ng and Peyton, "Block sparse Cholesky
 * algorithms on advanced uniprocessor computers" (1993).
 *
 * The sign of every pivot is known beforehand, so there is no search for one. A pivot that
 * cancellation has wiped out is replaced, and refinement makes up for that.
 */
#include "supernode.h"
#include "vectors.h"
#include <math.h>

enum { TILE_COLUMNS = VECTOR_BYTES == 64 ? 8 : 4, TILE_VECTORS = 3, SLICE_WORK = 1 << 29 };
/* As shares of the sum of the magnitudes that went into a pivot. */
static const double LOST = 1e-15, REPLACEMENT = 1e-14, CLEARLY_WRONG = -1e-7;

/* Subtracts L D Lᵀ, for `depth` columns of L, from a panel. Row k of `source` is row local[k] of
 * the panel, and its first `columns` rows are also columns there. */
typedef struct {
    const double *source, *pivots;
    int64_t stride, depth, rows, columns;
    const int32_t *local;
    double *target;
    int64_t target_stride;
} Update;

#define UNROLLED _Pragma("GCC unroll 8")

/* Subtracts one vector of rows from each column of a tile. */
INLINE void subtract_rows(const Update *update, const int64_t row, const int64_t column,
                          const realv amounts[TILE_COLUMNS]) {
    const int32_t *local = update->local + row;
    const int64_t count = min_int(update->rows - row, LANES);
    const bool consecutive = local[count - 1] - local[0] == count - 1;
    UNROLLED for (int c = 0; c < TILE_COLUMNS; c++) {
        if (column + c >= update->columns) {
            break;
        }
        double *target = update->target + update->local[column + c] * update->target_stride;
        if (consecutive) {
            target += local[0];
            vstore_some(target, count, vload_some(target, count, 0) - amounts[c]);
            continue;
        }
        double lanes[LANES];
        vstore(lanes, amounts[c]);
        for (int64_t lane = 0; lane < count; lane++) {
            target[local[lane]] -= lanes[lane];
        }
    }
}

/* The loops are in the order that leaves every sum in a register. */
INLINE void update_tile(const Update *update, const double *packed, const int64_t row,
                        const int64_t column, const int vectors) {
    realv sums[TILE_VECTORS][TILE_COLUMNS], entries[TILE_VECTORS];
    UNROLLED for (int v = 0; v < vectors; v++) {
        UNROLLED for (int c = 0; c < TILE_COLUMNS; c++) {
            sums[v][c] = vsplat(0);
        }
    }
    for (int64_t k = 0; k < update->depth; k++) {
        UNROLLED for (int v = 0; v < vectors; v++) {
            /* This may read past a column's end, into the padding after the last panel. */
            entries[v] = vload(update->source + k * update->stride + row + v * LANES);
        }
        UNROLLED for (int c = 0; c < TILE_COLUMNS; c++) {
            UNROLLED for (int v = 0; v < vectors; v++) {
                sums[v][c] += entries[v] * packed[k * TILE_COLUMNS + c];
            }
        }
    }
    UNROLLED for (int v = 0; v < vectors; v++) {
        subtract_rows(update, row + v * LANES, column, sums[v]);
    }
}

static void update_tiles(const Update *given) {
    /* A private copy, so that the compiler knows that no store changes it. */
    const Update copy = *given, *update = &copy;
    _Alignas(VECTOR_BYTES) double packed[MAX_WIDTH * MAX_WIDTH];
    for (int64_t column = 0; column < update->columns; column += TILE_COLUMNS) {
        for (int64_t k = 0; k < update->depth; k++) {
            for (int c = 0; c < TILE_COLUMNS; c += LANES) {
                const realv entries = vload(update->source + k * update->stride + column + c);
                vstore(packed + column * update->depth + k * TILE_COLUMNS + c,
                       entries * update->pivots[k]);
            }
        }
    }
    for (int64_t top = 0; top < update->rows; top += TILE_VECTORS * LANES) {
        const int64_t bottom = min_int(update->rows, top + TILE_VECTORS * LANES);
        const int64_t end = min_int(update->columns, bottom);
        for (int64_t column = 0; column < end; column += TILE_COLUMNS) {
            const double *strip = packed + column * update->depth;
            const int64_t row = max_int(top, column);
            if (bottom - row > 2 * LANES) {
                update_tile(update, strip, row, column, 3);
            } else if (bottom - row > LANES) {
                update_tile(update, strip, row, column, 2);
            } else {
                update_tile(update, strip, row, column, 1);
            }
        }
    }
}

/* Applies to `panel` the rows of `earlier` from `begin` on. Returns the first row past it. */
INLINE int64_t apply(const Factor *factor, const Panel earlier, const int64_t begin,
                     const Panel panel) {
    const int32_t *rows = earlier.rows, *local = factor->local;
    int64_t end = begin;
    while (end < earlier.height && rows[end] < panel.first + panel.width) {
        end++;
    }
    int32_t *mapped = factor->parent; /* the tree has served its purpose */
    for (int64_t r = begin; r < earlier.height; r++) {
        mapped[r - begin] = local[rows[r]];
    }
    const int64_t count = earlier.height - begin;
    if (earlier.width == 1 && (count <= 2 * LANES || end - begin <= 2)) {
        for (int64_t c = 0; c < end - begin; c++) {
            const double *source = earlier.values + begin;
            const double multiple = source[c] * factor->pivot[earlier.first];
            double *target = panel.values + mapped[c] * panel.height;
            for (int64_t r = c; r < count; r++) {
                target[mapped[r]] -= multiple * source[r];
            }
        }
        return end;
    }
    update_tiles(&(Update){earlier.values + begin, factor->pivot + earlier.first, earlier.height,
                           earlier.width, count, end - begin, mapped, panel.values, panel.height});
    return end;
}

INLINE double safe_pivot(Factor *factor, const double pivot, const double sign,
                         const double magnitude) {
    if (sign * pivot > LOST * magnitude) {
        return pivot;
    }
    factor->wrong_pivots += !(sign * pivot > CLEARLY_WRONG * magnitude);
    return sign * larger(fabs(pivot), REPLACEMENT * magnitude);
}

/* Applies the columns before j to the TILE_COLUMNS from j on. Columns that share a panel only for
 * having the same rows below it do not touch each other. */
static void update_block(const Factor *factor, const Panel panel, const int64_t j) {
    const int64_t columns = min_int(TILE_COLUMNS, panel.width - j);
    maskv touched = {0};
    for (int64_t k = 0; k < j; k++) {
        for (int64_t c = 0; c < columns; c += LANES) {
            touched |= vload_some(panel.values + k * panel.height + j + c, columns - c, 0) != 0;
        }
    }
    if (!vany(touched)) {
        return;
    }
    int32_t *mapped = factor->parent;
    for (int64_t r = j; r < panel.height; r++) {
        mapped[r - j] = r;
    }
    update_tiles(&(Update){panel.values + j, factor->pivot + panel.first, panel.height, j,
                           panel.height - j, columns, mapped, panel.values, panel.height});
}

/* Applies the earlier columns of its block to column j, and divides by its pivot, in one pass. */
static void finish_column(Factor *factor, const Panel panel, const int64_t j, const double sign) {
    const int64_t height = panel.height, at = panel.first + j;
    double *column = panel.values + j * height, *squares = factor->gathered;
    const double *earlier[TILE_COLUMNS];
    double multiples[TILE_COLUMNS], pivot = column[j];
    int count = 0;
    for (int64_t k = j - j % TILE_COLUMNS; k < j; k++) {
        earlier[count] = panel.values + k * height;
        multiples[count] = earlier[count][j] * factor->pivot[panel.first + k];
        pivot -= multiples[count] * earlier[count][j];
        count += multiples[count] != 0;
    }
    factor->pivot[at] = safe_pivot(factor, pivot, sign, factor->magnitude[at] + squares[j]);
    const double inverse = factor->inverse_pivot[at] = 1 / factor->pivot[at];
    /* Every column starts at a multiple of LANES, so that each load meets one whole store. */
    for (int64_t r = (j + 1) / LANES * LANES; r < height; r += LANES) {
        realv entries = vload(column + r);
        for (int k = 0; k < count; k++) {
            entries -= multiples[k] * vload(earlier[k] + r);
        }
        entries = vselect(vlane_numbers() + r > j, entries, vsplat(0));
        vstore(squares + r, vload(squares + r) + vabs(entries * entries * inverse));
        vstore_some(column + r, height - r, entries * inverse);
    }
}

static void factor_panel(Factor *factor, const Panel panel, const int64_t variables) {
    double *squares = factor->gathered;
    for (int64_t r = 0; r < panel.height; r += LANES) {
        vstore(squares + r, vsplat(0));
    }
    for (int64_t j = 0; j < panel.width; j++) {
        if (j % TILE_COLUMNS == 0 && j > 0) {
            update_block(factor, panel, j);
        }
        finish_column(factor, panel, j, factor->order[panel.first + j] < variables ? 1 : -1);
    }
    for (int64_t r = panel.width; r < panel.height; r++) {
        factor->magnitude[panel.rows[r]] += squares[r];
    }
}

/* A thin column updates the later ones at once, at places that are known beforehand. */
INLINE const int64_t *factor_thin(Factor *factor, const Panel panel, const int64_t variables,
                                  const int64_t *pair) {
    const int64_t at = panel.first;
    double *column = panel.values, *values = factor->values;
    const double sign = factor->order[at] < variables ? 1 : -1;
    const double inverse = 1 / safe_pivot(factor, column[0], sign, factor->magnitude[at]);
    factor->inverse_pivot[at] = inverse;
    for (int64_t c = 1; c < panel.height; c++) {
        const double multiple = column[c] * inverse;
        factor->magnitude[panel.rows[c]] += fabs(multiple * column[c]);
        for (int64_t r = c; r < panel.height; r++) {
            values[*pair++] -= multiple * column[r];
        }
        column[c] = multiple;
    }
    return pair;
}

/* Puts a finished supernode in line for the one that owns its row `next`. */
INLINE void enqueue(Factor *factor, const int32_t supernode, const Panel panel,
                    const int64_t next) {
    if (next < panel.height) {
        int32_t *head = factor->waiting + factor->owner[panel.rows[next]];
        factor->progress[supernode] = next;
        factor->next_waiting[supernode] = *head;
        *head = supernode;
    }
}

static void load(const double *diagonal, Factor *factor) {
    load_entries(factor);
    memset(factor->waiting, NONE, factor->supernodes * sizeof *factor->waiting);
    for (int64_t s = 0; s < factor->supernodes; s++) {
        const Panel panel = panel_of(factor, s);
        for (int64_t j = 0; j < panel.width; j++) {
            double *entry = panel.values + j * panel.height + j;
            *entry += diagonal[factor->order[panel.first + j]];
            factor->magnitude[panel.first + j] = fabs(*entry);
        }
    }
    factor->pairs_done = 0;
}

int64_t factor_supernodes(const Saddle *matrix, const double *diagonal, Factor *factor,
                          const int64_t begin) {
    if (factor->low) {
        return factor_precisely(matrix, diagonal, factor, begin);
    }
    if (begin == 0) {
        load(diagonal, factor);
    }
    int64_t supernode = begin;
    const int64_t *pair = factor->pairs + factor->pairs_done;
    for (int64_t work = 0; supernode < factor->supernodes && work < SLICE_WORK; supernode++) {
        const Panel panel = panel_of(factor, supernode);
        int32_t waiting = factor->waiting[supernode];
        for (int64_t r = 0; r < panel.height && waiting != NONE; r++) {
            factor->local[panel.rows[r]] = r;
        }
        while (waiting != NONE) {
            const Panel earlier = panel_of(factor, waiting);
            const int32_t next = factor->next_waiting[waiting], row = factor->progress[waiting];
            const int64_t end = apply(factor, earlier, row, panel);
            work += (earlier.height - row) * (end - row) * earlier.width;
            enqueue(factor, waiting, earlier, end);
            waiting = next;
        }
        if (is_thin(panel.width, panel.height)) {
            pair = factor_thin(factor, panel, matrix->variables, pair);
        } else {
            factor_panel(factor, panel, matrix->variables);
            enqueue(factor, supernode, panel, panel.width);
        }
    }
    factor->pairs_done = pair - factor->pairs;
    return supernode;
}
