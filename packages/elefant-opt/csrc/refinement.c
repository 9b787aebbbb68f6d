/* The vector work of one step of generalised conjugate residuals. */
#include "native.h"
#include "vectors.h"
#include <math.h>

double conjugate_step(const int64_t stride, const int64_t count, double *moves, double *effects,
                      double *residual, double *step) {
    double *move = moves + count * stride, *effect = effects + count * stride;
    for (int64_t k = 0; k < count; k++) {
        const double overlap = dot(stride, effect, effects + k * stride);
        add_multiple(stride, -overlap, effects + k * stride, effect);
        add_multiple(stride, -overlap, moves + k * stride, move);
    }
    const double length = sqrt(dot(stride, effect, effect));
    if (!(length > 0 && length < INFINITY)) {
        return NAN;
    }
    const double amount = dot(stride, residual, effect) / length;
    realv largest = {0};
    for (int64_t i = 0; i < stride; i += LANES) {
        vstore(move + i, vload(move + i) / length);
        vstore(effect + i, vload(effect + i) / length);
        vstore(step + i, vload(step + i) - amount * vload(move + i));
        vstore(residual + i, vload(residual + i) - amount * vload(effect + i));
        largest = vmax(vabs(vload(residual + i)), largest);
    }
    return vlargest(largest);
}
