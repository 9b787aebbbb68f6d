/* The losses. A scalar one takes a vector of rows, and one of several columns takes one row. */
#pragma once
#include <elefant/elementary.h>

#include "native.h"

/* Past this, exp continues along its tangent: still convex, and finite even when squared. */
#define LARGEST_EXPONENT 300.0
/* Stands for no smoothing, without a division by zero. */
#define SHARP 1e-100

/* The loss, its smoothed form, that form's slope, and the heights at the prediction of the loss's
 * tangents with this slope and with the anchor's. */
typedef struct {
    realv value;
    realv smoothed;
    realv slope;
    realv tangent;
    realv anchored;
} Terms;

typedef struct {
    double value;
    double smoothed;
    double tangent;
    double anchored;
} RowTerms;

INLINE realv piecewise_dual(const LossForm *loss, const realv pull, const double smoothing) {
    const realv shrunk = pull - vmin(vsplat(loss->epsilon), vmax(vsplat(-loss->epsilon), pull));
    const realv free = shrunk * (1 / (loss->softness + smoothing + SHARP));
    return vmin(vsplat(loss->upper), vmax(vsplat(loss->lower), free));
}

INLINE realv piecewise_height(const LossForm *loss, const realv dual, const realv residual) {
    return dual * (residual - loss->softness / 2 * dual) - loss->epsilon * vabs(dual);
}

INLINE Terms piecewise_terms(const LossForm *loss, const realv f, const realv y, const realv anchor,
                             const double smoothing) {
    const realv sign = loss->margin ? -y : vsplat(1);
    const realv residual = loss->margin ? 1 - y * f : f - y;
    const realv old = sign * anchor;
    const realv dual = piecewise_dual(loss, residual + smoothing * old, smoothing);
    const realv tangent = piecewise_height(loss, dual, residual);
    return (Terms){.value = piecewise_height(loss, piecewise_dual(loss, residual, 0), residual),
                   .smoothed = tangent - smoothing / 2 * (dual - old) * (dual - old),
                   .slope = sign * dual,
                   .tangent = tangent,
                   .anchored = piecewise_height(loss, old, residual)};
}

INLINE Terms smooth_terms(const Family family, const realv f, const realv y) {
    const realv z = family == POISSON ? f : -y * f;
    realv value;
    realv slope;
    if (family == LOGISTIC) {
        const realv small = vexp(-vabs(z));
        value = vmax(vsplat(0), z) + vlog1p(small);
        slope = -y * vselect(z > 0, vsplat(1), small) / (1 + small);
    } else {
        const realv capped = vmin(vsplat(LARGEST_EXPONENT), z);
        const realv power = vexp(capped);
        const realv grown = power * (1 + (z - capped));
        value = family == POISSON ? grown - y * f : grown;
        slope = family == POISSON ? power - y : -y * power;
    }
    return (Terms){.value = value, .smoothed = value, .slope = slope, .tangent = value};
}

INLINE bool is_scalar(const LossForm *loss) {
    return loss->family < MAX_MARGIN;
}

/* Writes the slopes of a loss of several columns. `anchors` may be NULL. */
RowTerms row_terms(const LossForm *loss, const double *targets, int64_t row, const double *f,
                   const double *anchors, double smoothing, double *slopes);
