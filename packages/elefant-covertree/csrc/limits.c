#include "native.h"

/* Whether no value is NaN or larger in size than `limit`. */
bool TYPED(all_within)(const real *values, const int64_t count, const double limit) {
    const double largest = sizeof(real) == 4 && limit > __FLT_MAX__ ? __FLT_MAX__ : limit;
    maskv within = ~(maskv){0};
    for (int64_t at = 0; at < count; at += LANES) {
        within &= vabs(vload_some(values + at, count - at, 0)) <= (real)largest;
    }
    return !vany(~within);
}
