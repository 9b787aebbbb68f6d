/* The bundle method's inner problem, by an active-set method.
 *
 * Pair steps crawl when the penalty is weak; Newton steps on the support do not. The support's
 * Cholesky factor is built row by row, so a change costs only the rows from there on.
 */
#include <math.h>

#include "native.h"

/* Planes are often affinely dependent. This part of each diagonal entry keeps the factor finite. */
#define RIDGE 1e-13

typedef struct {
    const double *hessian;
    int64_t stride;
    /* Added to every entry: constant on the simplex, and it removes one null direction. */
    double shift;
    int64_t *members;
    int64_t size;
    int64_t factored;
    double *factor;
} Support;

static double dot(const double *first, const double *second, const int64_t count) {
    realv sum = vsplat(0);
    for (int64_t at = 0; at < count; at += LANES) {
        sum += vload_some(first + at, count - at, 0) * vload_some(second + at, count - at, 0);
    }
    return vsum(sum);
}

static double *factor_row(const Support *support, const int64_t row) {
    return support->factor + row * (row + 1) / 2;
}

static void substitute_forward(const Support *support, const int64_t count, double *values) {
    for (int64_t at = 0; at < count; at++) {
        const double *row = factor_row(support, at);
        values[at] = (values[at] - dot(row, values, at)) / row[at];
    }
}

static void complete_factor(Support *support) {
    for (; support->factored < support->size; support->factored++) {
        const int64_t last = support->factored;
        const double *entries = support->hessian + support->members[last] * support->stride;
        double *row = factor_row(support, last);
        for (int64_t at = 0; at <= last; at++) {
            row[at] = entries[support->members[at]] + support->shift;
        }
        substitute_forward(support, last, row);
        row[last] = sqrt(fmax(row[last] - dot(row, row, last), 0) + RIDGE * row[last]);
    }
}

/* The step to the minimum over the support, whose entries sum to zero. */
static void newton_step(Support *support, const double *gradient, const double level, double *step,
                        double *ones) {
    const int64_t size = support->size;
    complete_factor(support);
    for (int64_t at = 0; at < size; at++) {
        step[at] = level - gradient[support->members[at]];
        ones[at] = 1;
    }
    substitute_forward(support, size, step);
    substitute_forward(support, size, ones);
    const double multiplier = dot(step, ones, size) / dot(ones, ones, size);
    for (int64_t at = 0; at < size; at++) {
        step[at] -= multiplier * ones[at];
    }
    for (int64_t at = size - 1; at >= 0; at--) {
        const double *row = factor_row(support, at);
        step[at] /= row[at];
        for (int64_t before = 0; before < at; before++) {
            step[before] -= step[at] * row[before];
        }
    }
}

static void remove_member(Support *support, const int64_t at) {
    support->size--;
    memmove(support->members + at, support->members + at + 1,
            (support->size - at) * sizeof(int64_t));
    support->factored = min_int(support->factored, at);
}

/* Moves as far along `step` as is feasible, and returns the member that stopped it, or -1. */
static int64_t move(const Support *support, const double *step, const int64_t count, double *x,
                    double *restrict gradient) {
    double length = 1;
    int64_t blocking = -1;
    for (int64_t at = 0; at < support->size; at++) {
        if (x[support->members[at]] + length * step[at] < 0) {
            length = -x[support->members[at]] / step[at];
            blocking = at;
        }
    }
    for (int64_t at = 0; at < support->size; at++) {
        const int64_t member = support->members[at];
        const double change = length * step[at];
        x[member] = at == blocking ? 0 : fmax(x[member] + change, 0);
        for (int64_t other = 0; other < count; other++) {
            gradient[other] += change * support->hessian[member * support->stride + other];
        }
    }
    return blocking;
}

void simplex_qp(const double *hessian, const int64_t stride, const int64_t count, double *x,
                double *gradient, const double tolerance, const int64_t most_steps,
                int64_t *members, double *workspace) {
    Support support = {hessian, stride, INFINITY, members, 0, 0, workspace + 2 * count};
    for (int64_t at = 0; at < count; at++) {
        if (x[at] > 0) {
            members[support.size++] = at;
        }
        if (hessian[at * stride + at] > 0) {
            support.shift = fmin(support.shift, hessian[at * stride + at]);
        }
    }
    support.shift = isfinite(support.shift) ? support.shift : tolerance + 1e-100;
    bool settled = true;
    for (int64_t steps = 0; steps < most_steps && support.size > 0; steps++) {
        const double level = dot(x, gradient, count);
        int64_t best = 0;
        for (int64_t at = 1; at < count; at++) {
            best = gradient[at] < gradient[best] ? at : best;
        }
        if (!(level - gradient[best] > tolerance)) {
            return;
        }
        bool outside = settled;
        for (int64_t at = 0; at < support.size; at++) {
            outside &= members[at] != best;
        }
        if (outside) {
            members[support.size++] = best;
        }
        newton_step(&support, gradient, level, workspace, workspace + count);
        const int64_t blocking = move(&support, workspace, count, x, gradient);
        settled = blocking < 0;
        if (!settled) {
            remove_member(&support, blocking);
        }
    }
}
