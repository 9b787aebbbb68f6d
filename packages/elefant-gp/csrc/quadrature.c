/* Integrals of a log likelihood against a normal density, one point at a time.
 *
 * Each curve bends within a width s of 0, and is smooth on the scale of |x| further out.
 * Gauss-Hermite nodes miss that bend once the deviation exceeds s. The trapezoid rule in u, with
 * x = s sinh(u), resolves both the bend and the density, with a number of nodes that grows only
 * as the logarithm of the deviation.
 */
#include "curves.h"
#include <math.h>

/* Deviations beyond which the density no longer counts. */
#define REACH 8.0
#define MOST_NODES 4096

/* The nodes for one point: those of `rule`, or if that is NULL `size` steps in u. */
typedef struct {
    const Rule *rule;
    int64_t size;
    double mean;
    double deviation;
    double width;
    double start;
    double step;
    /* The weights are multiplied by exp(lift), to keep them from underflowing. */
    double lift;
} Grid;

typedef struct {
    realv x;
    realv weight;
} Nodes;

INLINE Grid hermite_grid(const Rule *rule, const double mean, const double deviation) {
    return (Grid){.rule = rule, .size = rule->size, .mean = mean, .deviation = deviation};
}

/* For an integrand whose mass lies around `centre`, and above `low`. */
INLINE Grid sinh_grid(const double mean, const double deviation, const double width,
                      const double centre, const double low) {
    const double far = fabs(centre) + 3 * deviation;
    const double step = 0.6 * deviation / sqrt(width * width + far * far);
    const double start = asinh(low / width);
    const double steps = (asinh((centre + REACH * deviation) / width) - start) / step;
    const int64_t size = steps >= 0 && steps < MOST_NODES ? (int64_t)steps + 2 : 1;
    return (Grid){NULL, size, mean, deviation, width, start, step, 0};
}

INLINE Nodes nodes_from(const Grid *grid, const int64_t first) {
    if (grid->rule != NULL) {
        const realv standard = vload_some(grid->rule->nodes + first, grid->size - first, 0);
        return (Nodes){grid->mean + grid->deviation * standard,
                       vload_some(grid->rule->weights + first, grid->size - first, 0)};
    }
    const realv numbers = __builtin_convertvector(vlane_numbers(), realv) + (double)first;
    const realv rising = vexp(grid->start + grid->step * numbers);
    const realv falling = 1 / rising;
    const realv x = 0.5 * grid->width * (rising - falling);
    const realv standard = (x - grid->mean) * (1 / grid->deviation);
    const double factor = 0.5 * grid->width * grid->step / (grid->deviation * ROOT_TWO_PI);
    return (Nodes){x, factor * (rising + falling) * vexp(grid->lift - 0.5 * standard * standard)};
}

/* How far the nearest singularity is from the real axis, or a little less. */
INLINE double bend_width(const Curve *curve) {
    return curve->kind == CURVE_STUDENT ? sqrt(curve->df) : curve->kind == CURVE_LOGIT ? M_PI : 2.5;
}

void expect_adaptively(const Curve *curve, const Rule *narrow, const double *means,
                       const double *variances, const int64_t count, double *out) {
    const double width = bend_width(curve);
    for (int64_t i = 0; i < count; i++) {
        const double mean = means[i], deviation = sqrt(variances[i]);
        const bool smooth = deviation <= 0.3 * width || fabs(mean) >= REACH * deviation;
        const Grid grid = smooth
                              ? hermite_grid(narrow, mean, deviation)
                              : sinh_grid(mean, deviation, width, mean, mean - REACH * deviation);
        realv value = {0}, first = {0}, second = {0};
        for (int64_t node = 0; node < grid.size; node += LANES) {
            const Nodes nodes = nodes_from(&grid, node);
            const Derivatives at = curve_at(curve, nodes.x);
            value += nodes.weight * at.value;
            first += nodes.weight * at.first;
            second += nodes.weight * at.second;
        }
        out[i] = vsum(value);
        out[count + i] = vsum(first);
        out[2 * count + i] = 0.5 * vsum(second);
    }
}

void expect_by_rule(const Curve *curve, const Rule *rule, const double *means,
                    const double *variances, const int64_t count, double *out) {
    for (int64_t i = 0; i < count; i++) {
        const double *nodes = rule->nodes + i % rule->sets * rule->size;
        const double deviation = sqrt(variances[i]);
        realv value = {0}, first = {0}, second = {0}, spread = {0};
        for (int64_t node = 0; node < rule->size; node += LANES) {
            const realv standard = vload_some(nodes + node, rule->size - node, 0);
            const realv weight = vload_some(rule->weights + node, rule->size - node, 0);
            const Derivatives at = curve_at(curve, means[i] + deviation * standard);
            value += weight * at.value;
            first += weight * at.first;
            second += weight * at.second;
            spread += weight * at.first * standard;
        }
        out[i] = vsum(value);
        out[count + i] = vsum(first);
        /* The quotient tends to the second derivative, and loses its digits on the way. */
        out[2 * count + i] = 0.5 * (deviation > 1e-5 ? vsum(spread) / deviation : vsum(second));
    }
}

/* For a mean of at least -variance / 2, the integrand's mass lies around max(mean, 0). */
INLINE Grid tilted_grid(const Rule *narrow, const double mean, const double variance) {
    const double deviation = sqrt(variance);
    if (deviation <= 0.3 * M_PI || mean >= REACH * deviation) {
        return hermite_grid(narrow, mean, deviation);
    }
    /* Below 0 the integrand falls at least as fast as exp(x / 2). */
    const double low = fmax(fmin(mean, 0) - REACH * deviation, -60);
    Grid grid = sinh_grid(mean, deviation, M_PI, fmax(mean, 0), low);
    grid.lift = mean < 0 ? 0.5 * mean * mean / variance : 0;
    return grid;
}

void tilt_logistic(const Rule *narrow, const double *means, const double *variances,
                   const int64_t count, double *out) {
    for (int64_t i = 0; i < count; i++) {
        /* logistic(x) = exp(x) logistic(-x) turns a mean far below 0 into one above it. */
        const double variance = variances[i];
        const bool mirrored = means[i] < -0.5 * variance;
        const double mean = mirrored ? -means[i] - variance : means[i];
        const Grid grid = tilted_grid(narrow, mean, variance);
        realv mass = {0}, first = {0}, second = {0};
        for (int64_t node = 0; node < grid.size; node += LANES) {
            const Nodes nodes = nodes_from(&grid, node);
            const Derivatives at = logit_curve(nodes.x);
            const Derivatives opposite = logit_curve(-nodes.x);
            const realv weight = nodes.weight * opposite.first;
            mass += weight;
            first += weight * at.first;
            second += weight * (at.second + at.first * at.first);
        }
        const double total = vsum(mass), slope = vsum(first) / total;
        out[i] = log(total) - grid.lift + (mirrored ? means[i] + 0.5 * variance : 0);
        out[count + i] = mirrored ? 1 - slope : slope;
        out[2 * count + i] = vsum(second) / total - slope * slope;
    }
}
