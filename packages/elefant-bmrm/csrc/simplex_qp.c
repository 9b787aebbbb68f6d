/* The bundle method's inner problem, by an active-set method.
 *
 * Pair steps crawl when the penalty is weak; Newton steps on the support do not.
 */
#include <math.h>

#include "support.h"

/* The step to the minimum over the support, whose entries sum to zero. */
static void newton_step(const Support *support, const double *gradient, const double level,
                        double *step, double *ones) {
    const int64_t size = support->size;
    for (int64_t at = 0; at < size; at++) {
        step[at] = level - gradient[support->members[at]];
        ones[at] = 1;
    }
    substitute_forward(support, step);
    substitute_forward(support, ones);
    const double multiplier = dot(step, ones, size) / dot(ones, ones, size);
    for (int64_t at = 0; at < size; at++) {
        step[at] -= multiplier * ones[at];
    }
    substitute_backward(support, step);
}

void simplex_qp(const double *hessian, const int64_t stride, const int64_t count, double *x,
                double *gradient, const double tolerance, const int64_t most_steps,
                int64_t *members, double *workspace) {
    /* A shift of every entry is constant on the simplex, and removes one null direction. */
    double shift = INFINITY;
    double typical = 0;
    for (int64_t at = 0; at < count; at++) {
        shift = hessian[at * stride + at] > 0 ? fmin(shift, hessian[at * stride + at]) : shift;
        typical += x[at] * hessian[at * stride + at];
    }
    /* A plane that is flat but for rounding would make the shift too small to count. */
    shift = isfinite(shift) ? fmax(shift, 1e-6 * typical) : tolerance + 1e-100;
    Support support = {hessian, stride, shift, members, 0, workspace + 2 * count};
    for (int64_t at = 0; at < count; at++) {
        if (x[at] > 0) {
            add_member(&support, at);
        }
    }
    int64_t blocking = -1;
    for (int64_t steps = 0; steps < most_steps && support.size > 0; steps++) {
        const double level = dot(x, gradient, count);
        int64_t best = 0;
        for (int64_t at = 1; at < count; at++) {
            best = gradient[at] < gradient[best] ? at : best;
        }
        if (!(level - gradient[best] > tolerance)) {
            return;
        }
        if (blocking < 0 && !is_member(&support, best)) {
            add_member(&support, best);
        }
        newton_step(&support, gradient, level, workspace, workspace + count);
        blocking = move_members(&support, workspace, NULL, count, x, gradient);
        if (blocking >= 0) {
            remove_member(&support, blocking, workspace);
        }
    }
}
