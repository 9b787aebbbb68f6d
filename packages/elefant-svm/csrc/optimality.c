/* How far a kernel QP's variables are from meeting the optimality conditions. */
#include <math.h>

#include "native.h"

/* Returns 0, or NaN if a gradient is not finite. */
static double examine_group(const Variables *variables, const int64_t begin, const int64_t end,
                            double *levels) {
    realv lowest = vsplat(INFINITY);
    realv highest = vsplat(-INFINITY);
    realv free_sum = vsplat(0);
    realv free_count = vsplat(0);
    realv poison = vsplat(0);
    for (int64_t at = begin; at < end; at += LANES) {
        const realv x = vload_some(variables->x + at, end - at, 0);
        const realv gradient = vload_some(variables->gradient + at, end - at, 0);
        const maskv can_rise = x < vload_some(variables->upper + at, end - at, 0);
        const maskv can_fall = x > vload_some(variables->lower + at, end - at, 0);
        lowest = vmin(vselect(can_rise, gradient, lowest), lowest);
        highest = vmax(vselect(can_fall, gradient, highest), highest);
        free_sum += vselect(can_rise & can_fall, gradient, vsplat(0));
        free_count += vselect(can_rise & can_fall, vsplat(1), vsplat(0));
        poison += gradient * 0;
    }
    const double low = levels[0] = vsmallest(lowest);
    const double high = levels[1] = vlargest(highest);
    if (vsum(free_count) > 0) {
        levels[2] = vsum(free_sum) / vsum(free_count);
    } else if (isfinite(low) && isfinite(high)) {
        levels[2] = (low + high) / 2;
    } else {
        /* Every variable is at the same kind of bound, which limits the level on one side only. */
        levels[2] = isfinite(low) ? low : isfinite(high) ? high : 0;
    }
    return vsum(poison);
}

double examine(const Variables *variables, double *levels) {
    const double poison = examine_group(variables, 0, variables->split, levels) +
                          examine_group(variables, variables->split, variables->count, levels + 3);
    return fmax(fmax(levels[1] - levels[0], levels[4] - levels[3]), 0) + poison;
}
