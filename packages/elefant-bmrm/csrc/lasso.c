/* The Newton step under an L1 penalty, by an active-set method.
 *
 * Coordinate descent crawls on correlated columns, and along the sum of a feature's class weights.
 */
#include <math.h>

#include "support.h"

/* The zero whose gradient exceeds l1 the most, or -1. */
static int64_t most_violating(const int64_t penalised, const double l1, const double *signs,
                              const double *gradient) {
    int64_t best = -1;
    double largest = l1 * (1 + 1e-12);
    for (int64_t at = 0; at < penalised; at++) {
        if (signs[at] == 0 && fabs(gradient[at]) > largest) {
            largest = fabs(gradient[at]);
            best = at;
        }
    }
    return best;
}

void lasso_qp(const double *hessian, const int64_t count, const int64_t penalised, const double l1,
              double *x, double *gradient, double work, int64_t *members, double *workspace) {
    double *signs = workspace;
    double *step = workspace + count;
    Support support = {hessian, count, 0, members, 0, workspace + 3 * count};
    for (int64_t at = 0; at < count; at++) {
        signs[at] = at < penalised ? (x[at] > 0) - (x[at] < 0) : 0;
        if (at >= penalised || signs[at] != 0) {
            add_member(&support, at);
        }
    }
    for (int64_t added = -1, steps = 0; work > 0 && steps < 10 * count; steps++) {
        work -= (double)support.size * (count + support.size);
        for (int64_t at = 0; at < support.size; at++) {
            step[at] = -gradient[members[at]] - l1 * signs[members[at]];
        }
        substitute_forward(&support, step);
        substitute_backward(&support, step);
        const int64_t blocking = move_members(&support, step, signs, count, x, gradient);
        if (blocking >= 0) {
            /* Only rounding turns a newcomer straight back. */
            if (members[blocking] == added) {
                return;
            }
            signs[members[blocking]] = 0;
            remove_member(&support, blocking, step);
            added = -1;
            continue;
        }
        added = most_violating(penalised, l1, signs, gradient);
        if (added < 0) {
            return;
        }
        signs[added] = gradient[added] < 0 ? 1 : -1;
        add_member(&support, added);
    }
}
