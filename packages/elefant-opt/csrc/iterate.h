/* What the files of the interior-point method share.
 *
 * With v = (x, Ax), each finite bound has a slack s and a dual d, both positive:
 *     v - lower = s,   upper - v = s,   multiplier = upper's d - lower's d,
 *     Hx + c + Aᵀy + z = 0.
 * An absent bound keeps s = 1 and d = 0. The data are never scaled. Newton's method does not
 * depend on scaling, so units enter only the start, the regularisation and the errors.
 */
#pragma once
#include "native.h"
#include "vectors.h"
#include <math.h>

/* A barrier this strong holds a fixed variable still, and its inverse lets a free row go. */
static const double RIGID = 1e30;

/* The barrier that is neither strong nor weak for a variable or row. */
INLINE double neutral_barrier(const Iterate *iterate, const int64_t i) {
    return iterate->balance / (iterate->unit[i] * iterate->unit[i]);
}

/* Most sides have no bound, and come in runs that can be passed over. */
INLINE bool is_idle(const Iterate *iterate, const int64_t k) {
    return !iterate->in_use[(uint64_t)k / 8];
}

void set_diagonal(Iterate *iterate, double primal_regularisation, double dual_regularisation);
