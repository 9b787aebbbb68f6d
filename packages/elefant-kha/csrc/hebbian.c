/* Steps of the Kernel Hebbian Algorithm; hebbian.py states the updates.
 *
 * lt(yy')A is a running sum down the components, so a step costs O(components x points).
 */
#include <math.h>

#include "native.h"

/* Per-component values for the current step, and two vectors of sums for each component. */
typedef struct {
    double *y;
    double *z;
    double *rates;
    double *sums;
} Step;

static int64_t place(const Hebbian *state, const int64_t component, const int64_t point) {
    return (point / GROUP * state->components + component) * GROUP + point % GROUP;
}

INLINE void accumulate(const Step *step, const int64_t component, const int which,
                       const realv term) {
    double *sum = step->sums + (2 * component + which) * LANES;
    vstore(sum, vload(sum) + term);
}

static double collect(const Step *step, const int64_t component, const int which) {
    double *sum = step->sums + (2 * component + which) * LANES;
    const double total = vsum(vload(sum));
    vstore(sum, vsplat(0));
    return total;
}

static void update_gains(const Hebbian *state, const Schedule *schedule, const int64_t number) {
    const double updates = (double)(number / schedule->frequency);
    const double decay = isinf(schedule->tau) ? 1
                         : schedule->tau > 0  ? schedule->tau / (updates + schedule->tau)
                                              : 1 / (updates + 1);
    double squares = 0;
    for (int64_t component = 0; component < state->components; component++) {
        squares += state->eigenvalues[component] * state->eigenvalues[component];
    }
    const bool scaled = schedule->scaling != SCALE_NONE && number >= schedule->grace;
    const double numerator = schedule->scaling == SCALE_RELATIVE ? sqrt(squares) : 1;
    for (int64_t component = 0; component < state->components; component++) {
        /* A component beyond the kernel's rank would get an unbounded gain. */
        const double eigenvalue = fmax(state->eigenvalues[component], 1e-6 * sqrt(squares));
        const double factor = scaled && eigenvalue > 0 ? numerator / eigenvalue : 1;
        state->gains[component] = schedule->gain * decay * factor;
    }
}

/* Finds z = B k', and moves the log gains by the diagonal of Gamma K' B'. */
static void meta_descend(const Hebbian *state, const Schedule *schedule, const Step *step,
                         const double *column) {
    const int64_t components = state->components;
    for (int64_t point = 0; point < state->groups * GROUP; point += LANES) {
        const realv k = vload(column + point);
        realv residual = k;
        for (int64_t row = 0, at = place(state, 0, point); row < components; row++, at += GROUP) {
            const realv b = vload(state->b + at);
            residual -= step->y[row] * vload(state->ak + at);
            accumulate(step, row, 0, b * k);
            accumulate(step, row, 1, b * residual);
        }
    }
    for (int64_t row = 0; row < components; row++) {
        step->z[row] = collect(step, row, 0);
        state->log_gains[row] += schedule->meta_gain * step->y[row] * collect(step, row, 1);
    }
}

/* `meta` is a constant at each call. */
INLINE void update_matrices(const bool meta, const Hebbian *state, const double xi,
                            const Step *step, const int64_t chosen, const double *column) {
    const int64_t components = state->components;
    for (int64_t point = 0; point < state->groups * GROUP; point += LANES) {
        const realv unit = vselect(vlane_numbers() + point == chosen, vsplat(1), vsplat(0));
        /* e_p - lt(y)A, k' - lt(y)AK', and lt(y)B + lt(z)A */
        realv residual = unit;
        realv kernel_residual = vload(column + point);
        realv trace = vsplat(0);
        for (int64_t row = 0, at = place(state, 0, point); row < components; row++, at += GROUP) {
            const double y = step->y[row];
            const double rate = step->rates[row];
            const realv a = vload(state->a + at);
            const realv ak = vload(state->ak + at);
            residual -= y * a;
            kernel_residual -= y * ak;
            if (meta) {
                const realv b = vload(state->b + at);
                trace += y * b + step->z[row] * a;
                const realv change = (y + xi * step->z[row]) * residual - xi * y * trace;
                vstore(state->b + at, xi * b + rate * change);
            }
            const realv new_a = a + rate * y * residual;
            const realv new_ak = ak + rate * y * kernel_residual;
            vstore(state->a + at, new_a);
            vstore(state->ak + at, new_ak);
            accumulate(step, row, 0, new_a * new_a);
            accumulate(step, row, 1, new_ak * new_ak);
        }
    }
    for (int64_t row = 0; row < components; row++) {
        state->eigenvalues[row] = sqrt(collect(step, row, 1) / collect(step, row, 0));
    }
}

void hebbian_steps(const Hebbian *shared, const Schedule *schedule, const int64_t *points,
                   const double *columns, const int64_t count, const int64_t first_step,
                   double *workspace) {
    const Hebbian state = *shared;
    const int64_t components = state.components;
    const Step step = {workspace, workspace + components, workspace + 2 * components,
                       workspace + GROUP * components};
    memset(step.sums, 0, sizeof(double) * 2 * LANES * components);
    for (int64_t number = 0; number < count; number++) {
        const double *column = columns + number * state.groups * GROUP;
        if ((first_step + number) % schedule->frequency == 0) {
            update_gains(&state, schedule, first_step + number);
        }
        for (int64_t row = 0; row < components; row++) {
            step.y[row] = state.ak[place(&state, row, points[number])];
        }
        if (state.b != NULL) {
            meta_descend(&state, schedule, &step, column);
        }
        for (int64_t row = 0; row < components; row++) {
            step.rates[row] = state.gains[row] * exp(state.log_gains[row]);
        }
        if (state.b != NULL) {
            update_matrices(true, &state, schedule->trace_decay, &step, points[number], column);
        } else {
            update_matrices(false, &state, 0, &step, points[number], column);
        }
    }
}
