/* exp, expm1, tanh, log and log1p on vectors, each within a few units in the last place.
 * The polynomials are Chebyshev fits on the reduced ranges.
 */
#pragma once
#include <elefant/simd.h>

#if ELEFANT_BITS == 32
enum { MANTISSA_BITS = 23, EXPONENT_BIAS = 127 };
#define EXP_LOWEST -86.5f
#define EXP_HIGHEST 89.0f
#define LN2_HIGH 0x1.62e4p-1f
#define LN2_LOW 0x1.7f7d1cp-20f
static const real EXP_TERMS[] = {0.0013926181810489343, 0.008363177629994445, 0.041666554627878084,
                                 0.16666576998242924, 0.5};
static const real LOG_TERMS[] = {0.29580046168312196, 0.3998877843365144, 0.6666668504478588};
#else
enum { MANTISSA_BITS = 52, EXPONENT_BIAS = 1023 };
#define EXP_LOWEST -707.5
#define EXP_HIGHEST 710.0
#define LN2_HIGH 0x1.62e42feep-1
#define LN2_LOW 0x1.a39ef35793c76p-33
static const real EXP_TERMS[] = {
    2.510038319586702e-08,  2.7620085455018414e-07, 2.7557268464831627e-06, 2.4801521302241082e-05,
    0.00019841269863050506, 0.001388888891720967,   0.008333333333330063,   0.041666666666624136,
    0.16666666666666669,    0.5000000000000001};
static const real LOG_TERMS[] = {0.14616576421644387, 0.15331711346672997, 0.18182889433757515,
                                 0.22222211130560726, 0.28571428626001427, 0.3999999999989945,
                                 0.666666666666667};
#endif

/* Adding this rounds to an integer, and leaves that integer in the low bits. */
#define ROUNDER ((real)1.5 * (real)((lane_int)1 << MANTISSA_BITS))
#define POLYNOMIAL(terms, x) vpolynomial(terms, sizeof(terms) / sizeof(real), x)

INLINE realv vpolynomial(const real *highest_first, const int count, const realv x) {
    realv value = vsplat(highest_first[0]);
#pragma GCC unroll 16
    for (int term = 1; term < count; term++) {
        value = value * x + highest_first[term];
    }
    return value;
}

/* exp(x) = 2 * half_power * (1 + remainder). The factor 2 keeps the largest power finite. */
typedef struct {
    realv half_power;
    realv remainder;
} ExpParts;

INLINE ExpParts exp_parts(const realv argument) {
    const realv x = vmin(vsplat(EXP_HIGHEST), vmax(vsplat(EXP_LOWEST), argument));
    const realv rounded = x * (real)1.4426950408889634 + ROUNDER;
    const realv n = rounded - ROUNDER;
    const realv r = (x - n * LN2_HIGH) - n * LN2_LOW;
    const realv half_power = (realv)(((bitsv)rounded + (EXPONENT_BIAS - 1)) << MANTISSA_BITS);
    return (ExpParts){half_power, r + r * r * POLYNOMIAL(EXP_TERMS, r)};
}

/* Results near the subnormal range become 0, as arithmetic on those is slow. */
INLINE realv vexp(const realv x) {
    const ExpParts parts = exp_parts(x);
    return vselect(x < EXP_LOWEST, vsplat(0), (2 + 2 * parts.remainder) * parts.half_power);
}

INLINE realv vexpm1(const realv x) {
    const ExpParts parts = exp_parts(x);
    return 2 * (parts.half_power * parts.remainder + (parts.half_power - (real)0.5));
}

INLINE realv vtanh(const realv x) {
    const realv grown = vexpm1(2 * vmin(vsplat(20), vmax(vsplat(-20), x)));
    return grown / (grown + 2);
}

/* For positive, normal, finite x only. */
INLINE realv vlog(const realv x) {
    const bitsv shifted = (bitsv)x + ((bitsv)vsplat(1) - (bitsv)vsplat(0.7071067811865476));
    const bitsv exponent = shifted >> MANTISSA_BITS;
    const realv n = (realv)(exponent + (bitsv)vsplat(ROUNDER)) - (ROUNDER + EXPONENT_BIAS);
    const realv excess = (realv)((bitsv)x - ((exponent - EXPONENT_BIAS) << MANTISSA_BITS)) - 1;
    const realv s = excess / (excess + 2);
    const realv series = excess - s * (excess - s * s * POLYNOMIAL(LOG_TERMS, s * s));
    return n * LN2_HIGH + (series + n * LN2_LOW);
}

/* For finite x > -1. The second term restores what the sum rounded away. */
INLINE realv vlog1p(const realv x) {
    const realv sum = 1 + x;
    return vlog(sum) + (x - (sum - 1)) / sum;
}
