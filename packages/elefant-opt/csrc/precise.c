/* The LDLᵀ of numeric.c with twice the digits, at about ten times the cost.
 *
 * Where float64 factors need so much regularisation that the method stalls, these need almost
 * none. Each number is the sum of two doubles: Dekker, "A floating-point technique for extending
 * the available precision" (1971). A panel's diagonal holds the inverses of its pivots.
 */
#include "supernode.h"
#include "vectors.h"
#include <math.h>

enum { SLICE_WORK = 1 << 26 };

typedef struct {
    double high, low;
} Pair;

typedef struct {
    double *high, *low;
} Doubled;

INLINE Pair get(const Doubled numbers, const int64_t k) {
    return (Pair){numbers.high[k], numbers.low[k]};
}

INLINE void put(const Doubled numbers, const int64_t k, const Pair value) {
    numbers.high[k] = value.high;
    numbers.low[k] = value.low;
}

INLINE Pair plus(const Pair a, const Pair b) {
    const double sum = a.high + b.high, taken = sum - a.high;
    const double rest = (a.high - (sum - taken)) + (b.high - taken) + (a.low + b.low);
    const double high = sum + rest;
    return (Pair){high, rest - (high - sum)};
}

/* A plain product could be fused with a later sum, which would count its rounding error twice. */
INLINE Pair times(const Pair a, const Pair b) {
    const double high = fma(a.high, b.high, 0);
    return (Pair){high, fma(a.high, b.high, -high) + (a.high * b.low + a.low * b.high)};
}

INLINE Pair minus(const Pair a) {
    return (Pair){-a.high, -a.low};
}

INLINE Pair inverse_of(const Pair a) {
    const Pair guess = {1 / a.high, 0};
    return plus(guess, times(guess, plus((Pair){1, 0}, minus(times(a, guess)))));
}

INLINE Doubled column_of(const Factor *factor, const Panel panel, const int64_t j) {
    double *high = panel.values + j * panel.height;
    return (Doubled){high, factor->low + (high - factor->values)};
}

/* Adds to `target` what column `source` gives to column `c` of the rest, from row `c` on. */
static void add_update(const Doubled source, const Pair inverse, const int64_t c,
                       const int64_t height, double *restrict high, double *restrict low) {
    const Pair multiple = minus(times(get(source, c), inverse));
    for (int64_t r = c; r < height; r++) {
        const Pair sum = plus((Pair){high[r], low[r]}, times(multiple, get(source, r)));
        high[r] = sum.high;
        low[r] = sum.low;
    }
}

/* Leaves L times its pivots below the diagonal. */
static void factor_panel(Factor *factor, const Panel panel, const int64_t variables) {
    for (int64_t j = 0; j < panel.width; j++) {
        const Doubled column = column_of(factor, panel, j);
        for (int64_t k = 0; k < j; k++) {
            const Doubled earlier = column_of(factor, panel, k);
            add_update(earlier, get(earlier, k), j, panel.height, column.high, column.low);
        }
        const double sign = factor->order[panel.first + j] < variables ? 1 : -1;
        factor->wrong_pivots += !(sign * column.high[j] > 0);
        put(column, j, inverse_of(get(column, j)));
    }
}

static void update_later(const Factor *factor, const Panel panel) {
    const Doubled total = {factor->permuted, factor->gathered};
    int32_t *place = factor->local;
    for (int64_t c = panel.width, mapped = NONE; c < panel.height; c++) {
        const int32_t owner = factor->owner[panel.rows[c]];
        const Panel later = panel_of(factor, owner);
        for (int64_t r = c, from = 0; r < panel.height && owner != mapped; r++) {
            place[r] = from = find_row(later, panel.rows[r], from);
        }
        mapped = owner;
        const Doubled target = column_of(factor, later, place[c]);
        for (int64_t r = c; r < panel.height; r++) {
            put(total, r, get(target, place[r]));
        }
        for (int64_t k = 0; k < panel.width; k++) {
            const Doubled source = column_of(factor, panel, k);
            add_update(source, get(source, k), c, panel.height, total.high, total.low);
        }
        for (int64_t r = c; r < panel.height; r++) {
            put(target, place[r], get(total, r));
        }
    }
}

static void load(const double *diagonal, Factor *factor) {
    load_entries(factor);
    memset(factor->low, 0, factor->value_count * sizeof *factor->low);
    for (int64_t s = 0; s < factor->supernodes; s++) {
        const Panel panel = panel_of(factor, s);
        for (int64_t j = 0; j < panel.width; j++) {
            const Doubled column = column_of(factor, panel, j);
            const Pair added = {diagonal[factor->order[panel.first + j]], 0};
            put(column, j, plus(get(column, j), added));
        }
    }
}

int64_t factor_precisely(const Saddle *matrix, const double *diagonal, Factor *factor,
                         const int64_t begin) {
    if (begin == 0) {
        load(diagonal, factor);
    }
    int64_t supernode = begin;
    for (int64_t work = 0; supernode < factor->supernodes && work < SLICE_WORK; supernode++) {
        const Panel panel = panel_of(factor, supernode);
        factor_panel(factor, panel, matrix->variables);
        update_later(factor, panel);
        work += panel.width * panel.height * panel.height / 2;
    }
    return supernode;
}

void substitute_precisely(const Factor *factor, const double *right, double *solution) {
    const Doubled x = {factor->permuted, factor->gathered};
    for (int64_t i = 0; i < factor->size; i++) {
        put(x, i, (Pair){right[factor->order[i]], 0});
    }
    for (int64_t i = 0; i < factor->size; i++) {
        const Panel panel = panel_of(factor, factor->owner[i]);
        const Doubled column = column_of(factor, panel, i - panel.first);
        const Pair known = minus(times(get(x, i), get(column, i - panel.first)));
        for (int64_t r = i - panel.first + 1; r < panel.height; r++) {
            put(x, panel.rows[r], plus(get(x, panel.rows[r]), times(known, get(column, r))));
        }
    }
    for (int64_t i = factor->size - 1; i >= 0; i--) {
        const Panel panel = panel_of(factor, factor->owner[i]);
        const Doubled column = column_of(factor, panel, i - panel.first);
        Pair total = get(x, i);
        for (int64_t r = panel.height - 1; r > i - panel.first; r--) {
            total = plus(total, minus(times(get(x, panel.rows[r]), get(column, r))));
        }
        put(x, i, times(total, get(column, i - panel.first)));
        solution[factor->order[i]] = x.high[i] + x.low[i];
    }
}
