/* The Newton step under an L1 penalty. */
#include <math.h>

#include "native.h"

void lasso_rounds(const double *hessian, const int64_t count, const int64_t penalised,
                  const double l1, double *x, double *restrict gradient,
                  const int64_t most_rounds) {
    double whole = 0;
    for (int64_t round = 0; round < most_rounds; round++) {
        double gain = 0;
        for (int64_t at = 0; at < count; at++) {
            const double *row = hessian + at * count;
            const double pull = row[at] * x[at] - gradient[at];
            const double kept = fabs(pull) - (at < penalised ? l1 : 0);
            const double value = kept > 0 ? copysign(kept, pull) / row[at] : 0;
            const double change = value - x[at];
            if (change == 0) {
                continue;
            }
            x[at] = value;
            gain += row[at] * change * change;
            for (int64_t other = 0; other < count; other++) {
                gradient[other] += change * row[other];
            }
        }
        whole += gain;
        if (!(gain > 1e-6 * whole)) {
            return;
        }
    }
}
