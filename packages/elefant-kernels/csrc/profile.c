/* Each built-in kernel as a function of the dot product or the squared distance. */
#include <elefant/elementary.h>
#include <stddef.h>

#include "native.h"

typedef struct {
    realv value;
    realv slope;
} Curve;

INLINE realv integer_power(realv base, int64_t exponent) {
    realv power = vsplat(1);
    for (; exponent > 0; exponent >>= 1) {
        if (exponent & 1) {
            power *= base;
        }
        base *= base;
    }
    return power;
}

/* The root of a squared distance, capped so that a polynomial times its decay stays finite. */
INLINE realv capped_root(const realv b) {
    return vsqrt(vmin(vsplat(1e8), b));
}

INLINE Curve curve(const Shape shape, const real constant, const int64_t degree, const realv b) {
    switch (shape) {
    case SHAPE_POLYNOMIAL: {
        const realv lower_power = integer_power(b + constant, degree - 1);
        return (Curve){lower_power * (b + constant), lower_power * (real)degree};
    }
    case SHAPE_TANH: {
        const realv value = vtanh(b + constant);
        return (Curve){value, 1 - value * value};
    }
    case SHAPE_EXP: {
        const realv value = vexp(b + constant);
        return (Curve){value, value};
    }
    case SHAPE_GAUSS: {
        const realv value = vexp(-constant * b);
        return (Curve){value, -constant * value};
    }
    case SHAPE_LAPLACE: {
        const realv root = vsqrt(b);
        const realv value = vexp(-root);
        /* At the kink, 0 is a subgradient. */
        return (Curve){value, vselect(b > 0, value / (-2 * root), vsplat(0))};
    }
    case SHAPE_INVERSE_ROOT: {
        const realv value = 1 / vsqrt(b + constant);
        return (Curve){value, (real)-0.5 * value * value * value};
    }
    case SHAPE_INVERSE: {
        const realv value = 1 / (b + constant);
        return (Curve){value, -value * value};
    }
    case SHAPE_MATERN32: {
        const realv root = capped_root(3 * b);
        const realv decay = vexp(-root);
        return (Curve){(1 + root) * decay, (real)-1.5 * decay};
    }
    case SHAPE_MATERN52: {
        const realv root = capped_root(5 * b);
        const realv decay = vexp(-root);
        return (Curve){(1 + root + root * root * (real)(1.0 / 3)) * decay,
                       (real)(-5.0 / 6) * (1 + root) * decay};
    }
    case SHAPE_RATIONAL_QUADRATIC: {
        const realv excess =
            vmin(vsplat(sizeof(real) == 4 ? 1e37 : 1e300), b * ((real)0.5 / constant));
        const realv value = vexp(-constant * vlog1p(excess));
        return (Curve){value, (real)-0.5 * value / (1 + excess)};
    }
    default:
        return (Curve){b, vsplat(1)};
    }
}

/* `shape` is a constant at each call, so every kernel gets loops of its own. */
INLINE void apply_shape(const Shape shape, const Profile *profile, const real *bases,
                        const int64_t count, real *values, real *slopes) {
    const real constant = (real)profile->constant;
    const int64_t degree = profile->degree;
    int64_t at = 0;
    for (; slopes == NULL && at + LANES <= count; at += LANES) {
        vstore(values + at, curve(shape, constant, degree, vload(bases + at)).value);
    }
    for (; at < count; at += LANES) {
        const Curve point = curve(shape, constant, degree, vload_some(bases + at, count - at, 1));
        vstore_some(values + at, count - at, point.value);
        if (slopes != NULL) {
            vstore_some(slopes + at, count - at, point.slope);
        }
    }
}

void TYPED(apply_profile)(const Profile *profile, const real *bases, const int64_t count,
                          real *values, real *slopes) {
#define APPLY(shape)                                                                               \
    case shape:                                                                                    \
        apply_shape(shape, profile, bases, count, values, slopes);                                 \
        break
    switch (profile->shape) {
        APPLY(SHAPE_IDENTITY);
        APPLY(SHAPE_POLYNOMIAL);
        APPLY(SHAPE_TANH);
        APPLY(SHAPE_EXP);
        APPLY(SHAPE_GAUSS);
        APPLY(SHAPE_LAPLACE);
        APPLY(SHAPE_INVERSE_ROOT);
        APPLY(SHAPE_INVERSE);
        APPLY(SHAPE_MATERN32);
        APPLY(SHAPE_MATERN52);
        APPLY(SHAPE_RATIONAL_QUADRATIC);
    }
}
