/* The log likelihoods and their derivatives, accurate far into both tails. */
#pragma once
#include "native.h"
#include <elefant/elementary.h>

#define ROOT_TWO_PI 2.5066282746310002

typedef struct {
    realv value;
    realv first;
    realv second;
    realv third;
} Derivatives;

/* A Chebyshev fit, within 3e-15, of (t + 4) * hazard_excess(t) in powers of (t - 4) / (t + 4). */
static const real HAZARD_TERMS[] = {
    1.2624679538947237e-07,  3.884440589905545e-08,  -1.3346260897241604e-06,
    1.3151010168238933e-08,  7.5480470396040264e-06, -3.0380916880215736e-06,
    -3.1132622580746234e-05, 2.7069144295131417e-05, 0.0001044961930386602,
    -0.00015127003069035172, -0.0002891118033120356, 0.0006659087064201729,
    0.0005948003935964041,   -0.0024859158057088573, -0.00037357476605694184,
    0.00796143552354336,     -0.004488591282641745,  -0.02080045730477265,
    0.031656527586114584,    0.03370366786058433,    -0.13822449148220226,
    0.0675179279160869,      0.40195670380626214,    -1.182204501519215,
    1.8048571559157687};

INLINE realv normal_density(const realv x) {
    return vexp(-0.5 * x * x) * (1 / ROOT_TWO_PI);
}

/* density(t) / P(x > t) - t for t >= 0. Subtracting t afterwards would lose the digits. */
INLINE realv hazard_excess(const realv t) {
    const realv inverse = 1 / (t + 4);
    return POLYNOMIAL(HAZARD_TERMS, (t - 4) * inverse) * inverse;
}

INLINE realv normal_distribution(const realv x, const realv density) {
    const realv tail = density / (vabs(x) + hazard_excess(vabs(x)));
    return vselect(x < 0, tail, 1 - tail);
}

INLINE Derivatives logit_curve(const realv x) {
    const realv odds = vexp(-vabs(x));
    const realv larger = 1 / (1 + odds);
    const realv smaller = odds * larger;
    const realv first = vselect(x < 0, larger, smaller);
    const realv second = -larger * smaller;
    return (Derivatives){vmin(vsplat(0), x) - vlog1p(odds), first, second,
                         second * (2 * first - 1)};
}

INLINE Derivatives probit_curve(const realv x) {
    const maskv negative = x < 0;
    const realv excess = hazard_excess(vabs(x));
    const realv hazard = vabs(x) + excess;
    const realv density = normal_density(x);
    const realv tail = density / hazard;
    const realv logarithm = vlog1p(vselect(negative, hazard * ROOT_TWO_PI - 1, -tail));
    const realv first = vselect(negative, hazard, density / (1 - tail));
    const realv gap = vselect(negative, excess, x + first);
    const realv second = -first * gap;
    return (Derivatives){vselect(negative, -0.5 * x * x - logarithm, logarithm), first, second,
                         -second * (gap + first) - first};
}

INLINE Derivatives student_curve(const realv x, const double df) {
    const realv square = x * x;
    const realv inverse = 1 / (df + square);
    const realv weight = (df + 1) * inverse;
    return (Derivatives){-0.5 * (df + 1) * vlog1p(square * (1 / df)), -weight * x,
                         weight * (square - df) * inverse,
                         2 * weight * x * inverse * (3 * df - square) * inverse};
}

INLINE Derivatives curve_at(const Curve *curve, const realv x) {
    switch (curve->kind) {
    case CURVE_LOGIT:
        return logit_curve(x);
    case CURVE_PROBIT:
        return probit_curve(x);
    default:
        return student_curve(x, curve->df);
    }
}
