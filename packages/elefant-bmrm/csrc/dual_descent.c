/* Dual coordinate descent: each step improves one row's slopes, and moves the weights to match.
 *
 * With the other rows fixed, the best slopes are those of the loss smoothed by the row's
 * `stiffness`, share * |x|^2 / curvature, about their old values. A loss with kinks takes that
 * step. A smooth one moves towards its derivative, as far as the curvature of its conjugate makes
 * safe.
 */
#include <math.h>

#include "losses.h"
#include "rows.h"

/* A row that has not moved for n visits is due every 2^n epochs. */
enum { LONGEST_REST = 5, ROWS_AHEAD = 4, SHORT_ROW = 32, ROW_STEP = 64, LONG_ROW = 1024 };

/* SplitMix64 */
INLINE uint64_t scramble(uint64_t bits) {
    bits *= 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
}

int64_t schedule_rows(const uint8_t *rests, const int64_t count, const uint64_t epoch,
                      int64_t *order) {
    int64_t due = 0;
    for (int64_t row = 0; row < count; row++) {
        order[due] = row;
        due += ((epoch + row) & ((1u << rests[row]) - 1)) == 0;
    }
    const uint64_t seed = scramble(epoch + 1);
    for (int64_t at = 1; at < due; at++) {
        const int64_t other = ((unsigned __int128)scramble(seed + at) * (at + 1)) >> 64;
        const int64_t row = order[at];
        order[at] = order[other];
        order[other] = row;
    }
    return due;
}

double recentre(const Descent *descent, const int64_t width, const int64_t columns) {
    double *weights = descent->weights;
    double *centre = descent->centre;
    const double carry = descent->carry;
    const int64_t count = carry == 0 ? 0 : width * columns;
    const double rate = descent->lift / (descent->curvature * descent->holders);
    for (int64_t k = 0; k < columns; k++) {
        descent->intercepts[k] -= rate * descent->imbalance[k];
    }
    realv squares = vsplat(0);
    for (int64_t at = 0; at < count; at += LANES) {
        const realv weight = vload_some(weights + at, count - at, 0);
        const realv step = weight - vload_some(centre + at, count - at, 0);
        vstore_some(centre + at, count - at, weight);
        vstore_some(weights + at, count - at, weight + carry * step);
        squares += step * step;
    }
    return vsum(squares);
}

/* The largest second derivative that a smooth scalar loss has between two slopes. */
INLINE double largest_curvature(const Family family, const double y, const double first,
                                const double second) {
    const double one = family == POISSON ? first + y : -y * first;
    const double other = family == POISSON ? second + y : -y * second;
    const double low = one < other ? one : other;
    const double high = one < other ? other : one;
    if (family != LOGISTIC) {
        return high;
    }
    const double nearest = high < 0.5 ? high : low > 0.5 ? low : 0.5;
    return nearest * (1 - nearest);
}

/* Each of these writes the row's new slopes, and returns an estimate of its part of the gap. */
INLINE double scalar_step(const LossForm *loss, const double f, const double y, const double old,
                          const double stiffness, double *slope) {
    if (loss->family == PIECEWISE) {
        const Terms terms = piecewise_terms(loss, vsplat(f), vsplat(y), vsplat(old), stiffness);
        *slope = terms.slope[0];
        return terms.value[0] - terms.anchored[0];
    }
    const double derivative = smooth_terms(loss->family, vsplat(f), vsplat(y)).slope[0];
    const double curvature = largest_curvature(loss->family, y, old, derivative) + SHARP;
    *slope = old + (derivative - old) / (1 + stiffness * curvature);
    return (derivative - old) * (derivative - old) / (2 * curvature);
}

static double vector_step(const LossForm *loss, const double *targets, const int64_t row,
                          const double *f, const double *old, const double stiffness,
                          double *slopes) {
    const RowTerms terms = row_terms(loss, targets, row, f, old, stiffness + SHARP, slopes);
    if (loss->family == MAX_MARGIN) {
        return terms.value - terms.anchored;
    }
    double length = 0;
    double bend = SHARP;
    for (int64_t k = 0; k < loss->columns; k++) {
        const double square = (slopes[k] - old[k]) * (slopes[k] - old[k]);
        const double larger = slopes[k] > old[k] ? slopes[k] : old[k];
        length += square;
        bend += square / (loss->family == SOFTMAX ? larger + (k == targets[row]) + SHARP
                                                  : loss->stretch + SHARP);
    }
    const double step = bend / (bend + stiffness * length);
    for (int64_t k = 0; k < loss->columns; k++) {
        slopes[k] = old[k] + step * (slopes[k] - old[k]);
    }
    return bend / 2;
}

INLINE void prefetch_row(const Rows *rows, const int64_t size, const int64_t begin,
                         const int64_t length) {
    prefetch_bytes(rows->values, begin * size, (begin + length) * size);
    if (rows->starts) {
        prefetch_bytes(rows->indices, begin * sizeof(int32_t), (begin + length) * sizeof(int32_t));
    }
}

/* Rows come in random order, which the processor cannot foresee. */
INLINE void prefetch_rows(const Rows *rows, const bool single, const Examples *examples,
                          const Descent *descent, const int64_t columns, const int64_t near,
                          const int64_t far) {
    const int64_t size = single ? sizeof(float) : sizeof(double);
    __builtin_prefetch(examples->targets + far);
    __builtin_prefetch(examples->shares + far);
    __builtin_prefetch(examples->slopes + far * columns);
    __builtin_prefetch(descent->norms + far);
    const int64_t begin = rows->starts ? rows->starts[near] : near * rows->stride;
    const int64_t length = rows->starts ? rows->starts[near + 1] - begin : rows->width;
    /* Few lengths, as a loop that followed each row's own would be mispredicted. */
    if (length <= SHORT_ROW) {
        prefetch_row(rows, size, begin, SHORT_ROW);
    } else {
        prefetch_row(rows, size, begin,
                     min_int((length + ROW_STEP - 1) / ROW_STEP * ROW_STEP, LONG_ROW));
    }
    if (rows->starts) {
        __builtin_prefetch(rows->starts + far);
    }
}

INLINE double visit(const Rows *rows, const bool single, const LossForm *loss,
                    const Examples *examples, const Descent *descent, const int64_t columns,
                    const int64_t row) {
    double *f = descent->scratch;
    double *change = f + columns;
    double *slopes = examples->slopes + row * columns;
    if (rows->starts) {
        predict_sparse(rows, single, row, descent->weights, descent->intercepts, columns, f);
    } else {
        predict_dense(rows, single, row, 1, descent->weights, descent->intercepts, columns, f);
    }
    const double share = examples->shares[row];
    const double rate = -share / descent->curvature;
    const double stiffness = -rate * (descent->norms[row] + descent->lift);
    const double gap =
        is_scalar(loss) ? scalar_step(loss, *f, examples->targets[row], *slopes, stiffness, change)
                        : vector_step(loss, examples->targets, row, f, slopes, stiffness, change);
    bool moved = false;
    for (int64_t k = 0; k < columns; k++) {
        const double slope = change[k];
        change[k] -= slopes[k];
        slopes[k] = slope;
        moved |= change[k] != 0;
        descent->imbalance[k] += share * change[k];
        descent->intercepts[k] += rate * descent->lift * change[k];
    }
    descent->rests[row] = moved ? 0 : min_int(descent->rests[row] + 1, LONGEST_REST);
    if (moved && rows->starts) {
        add_sparse(rows, single, row, rate, change, columns, descent->weights);
    } else if (moved) {
        add_dense(rows, single, row, 1, &rate, change, columns, descent->weights);
    }
    return share * gap;
}

INLINE double visit_all(const Rows *rows, const bool single, const LossForm *loss,
                        const Examples *examples, const Descent *descent, const int64_t columns,
                        const int64_t *order, const int64_t count) {
    double gap = 0;
    for (int64_t at = 0; at < count; at++) {
        const int64_t near = order[min_int(at + ROWS_AHEAD, count - 1)];
        const int64_t far = order[min_int(at + 2 * ROWS_AHEAD, count - 1)];
        prefetch_rows(rows, single, examples, descent, columns, near, far);
        gap += visit(rows, single, loss, examples, descent, columns, order[at]);
    }
    return gap;
}

double descend(const Rows *given_rows, const LossForm *given_loss, const Examples *examples,
               const Descent *given_descent, const int64_t *order, const int64_t count) {
    /* Private copies, so that the compiler knows that no store changes them. */
    const Rows rows = *given_rows;
    const LossForm loss = *given_loss;
    const Descent descent = *given_descent;
    if (is_scalar(&loss)) {
        return rows.single ? visit_all(&rows, true, &loss, examples, &descent, 1, order, count)
                           : visit_all(&rows, false, &loss, examples, &descent, 1, order, count);
    }
    const int64_t columns = loss.columns;
    return rows.single ? visit_all(&rows, true, &loss, examples, &descent, columns, order, count)
                       : visit_all(&rows, false, &loss, examples, &descent, columns, order, count);
}

int64_t run_epochs(const Rows *rows, const LossForm *loss, const Examples *examples,
                   const Descent *descent, const int64_t count, const int64_t first,
                   const int64_t last, int64_t *order) {
    int64_t visits = 0;
    for (int64_t epoch = first; epoch < last; epoch++) {
        const int64_t due = schedule_rows(descent->rests, count, epoch, order);
        descend(rows, loss, examples, descent, order, due);
        recentre(descent, rows->width, loss->columns);
        visits += due;
    }
    return visits;
}
