/* The exact line search of proximal_newton.py: the root of a rising, piecewise linear slope. */
#include <math.h>

#include "native.h"

enum { MOST_TRIALS = 100 };
static const double ACCURACY = 1e-6;
static const double LONGEST = 1e12;

typedef struct {
    double value;
    double rise;
} Slope;

static Slope slope_at(const Line *line, const double step) {
    realv moves = vsplat(0);
    realv squares = vsplat(0);
    for (int64_t at = 0; at < line->count; at += LANES) {
        const int64_t left = line->count - at;
        const realv change = vload_some(line->changes + at, left, 0);
        const realv wanted =
            vload_some(line->unclipped + at, left, 0) - step * line->sigma * change;
        const realv x = vmin(vmax(wanted, vload_some(line->lower + at, left, 0)),
                             vload_some(line->upper + at, left, 0));
        moves += (x - vload_some(line->x + at, left, 0)) * change;
        squares += vselect(x == wanted, change * change, vsplat(0));
    }
    return (Slope){line->slope + step * line->curvature - vsum(moves),
                   line->curvature + line->sigma * vsum(squares)};
}

double line_minimum(const Line *line) {
    double below = 0;
    double above = INFINITY;
    double step = 1;
    for (int trial = 0; trial < MOST_TRIALS && step < LONGEST; trial++) {
        const Slope slope = slope_at(line, step);
        *(slope.value < 0 ? &below : &above) = step;
        const double newton = step - slope.value / slope.rise;
        if (fabs(newton - step) <= ACCURACY * step || above - below <= ACCURACY * step) {
            break;
        }
        const bool inside = newton > below && newton < fmin(above, 2 * step + 1);
        step = inside ? newton : isinf(above) ? 2 * step : (below + above) / 2;
    }
    return step;
}
