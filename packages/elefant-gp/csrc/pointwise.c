/* What has a closed form, for several points at a time. */
#include "curves.h"

void curve_derivatives(const Curve *curve, const double *x, const int64_t count, double *out) {
    for (int64_t i = 0; i < count; i += LANES) {
        const Derivatives at = curve_at(curve, vload_some(x + i, count - i, 0));
        vstore_some(out + i, count - i, at.value);
        vstore_some(out + count + i, count - i, at.first);
        vstore_some(out + 2 * count + i, count - i, at.second);
        vstore_some(out + 3 * count + i, count - i, at.third);
    }
}

void expect_piecewise(const double *table, const int64_t knots, const double *means,
                      const double *variances, const int64_t count, double *out) {
    for (int64_t i = 0; i < count; i += LANES) {
        const realv mean = vload_some(means + i, count - i, 0);
        const realv variance = vmax(vsplat(1e-100), vload_some(variances + i, count - i, 1));
        const realv deviation = vsqrt(variance);
        const realv inverse = 1 / deviation;
        realv value = {0}, by_mean = {0}, by_variance = {0};
        for (const double *row = table; row < table + 4 * knots; row += 4) {
            const double a = row[1], b = row[2], c = row[3];
            const realv past = mean - row[0];
            const realv density = normal_density(past * inverse);
            const realv share = normal_distribution(past * inverse, density);
            const realv ramp = past * share + deviation * density;
            const realv height = density * inverse;
            value += a * (past * ramp + variance * share) + b * ramp + c * share;
            by_mean += 2 * a * ramp + b * share + c * height;
            by_variance += a * share + 0.5 * height * (b - c * past * inverse * inverse);
        }
        vstore_some(out + i, count - i, value);
        vstore_some(out + count + i, count - i, by_mean);
        vstore_some(out + 2 * count + i, count - i, by_variance);
    }
}
