/* The variables that an active-set method is free to move, and their Hessian's Cholesky factor. */
#pragma once
#include "native.h"

/* `shift` is added to every entry of the Hessian. `factor` is a packed lower triangle. */
typedef struct {
    const double *hessian;
    int64_t stride;
    double shift;
    int64_t *members;
    int64_t size;
    double *factor;
} Support;

INLINE double dot(const double *first, const double *second, const int64_t count) {
    realv sum = vsplat(0);
    for (int64_t at = 0; at < count; at += LANES) {
        sum += vload_some(first + at, count - at, 0) * vload_some(second + at, count - at, 0);
    }
    return vsum(sum);
}

bool is_member(const Support *support, int64_t variable);
void add_member(Support *support, int64_t variable);
/* `at` is a position among the members. `scratch` holds two values for each of them. */
void remove_member(Support *support, int64_t at, double *scratch);

/* Each solves with the factor, or with its transpose, in place. */
void substitute_forward(const Support *support, double *values);
void substitute_backward(const Support *support, double *values);

/* Moves the members of `x` along `step`, and `gradient` with them, until the step ends or one would
 * leave the side of zero that `signs` gives it. NULL means positive, and a sign of 0 either side.
 * Returns that member's position, or -1. */
int64_t move_members(const Support *support, const double *step, const double *signs, int64_t count,
                     double *x, double *gradient);
