/* Vectors as wide as the instruction set that this file is being compiled for.
 *
 * `real` is double, or float on the second pass over a file that defines typed functions.
 * `realv` holds LANES of them and takes the usual operators; a comparison gives a `maskv`.
 * No function here needs aligned memory.
 */
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))
#define PASTE_(first, second) first##second
#define PASTE(first, second) PASTE_(first, second)

#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#define X86_PREFIX _mm512_
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#define X86_PREFIX _mm256_
#elif defined(__SSE2__)
#define VECTOR_BYTES 16
#define X86_PREFIX _mm_
#else
#define VECTOR_BYTES 16
#endif

#if ELEFANT_BITS == 32
typedef float real;
typedef int32_t lane_int;
typedef uint32_t lane_bits;
#define TYPED(name) name##_f32
#define X86_SUFFIX _ps
#else
typedef double real;
typedef int64_t lane_int;
typedef uint64_t lane_bits;
#define TYPED(name) name##_f64
#define X86_SUFFIX _pd
#endif

#ifdef X86_PREFIX
#include <immintrin.h>
#define X86(operation) PASTE(PASTE(X86_PREFIX, operation), X86_SUFFIX)
#endif

enum { LANES = VECTOR_BYTES / sizeof(real) };
typedef real realv __attribute__((vector_size(VECTOR_BYTES)));
typedef lane_int maskv __attribute__((vector_size(VECTOR_BYTES)));
typedef lane_bits bitsv __attribute__((vector_size(VECTOR_BYTES)));

INLINE int64_t min_int(const int64_t a, const int64_t b) {
    return a < b ? a : b;
}

INLINE int64_t max_int(const int64_t a, const int64_t b) {
    return a > b ? a : b;
}

INLINE realv vsplat(const real value) {
    return value - (realv){0};
}

/* 0, 1, ..., LANES - 1 */
INLINE maskv vlane_numbers(void) {
    maskv numbers = {0};
    for (int lane = 0; lane < LANES; lane++) {
        numbers[lane] = lane;
    }
    return numbers;
}

INLINE realv vload(const real *source) {
    realv value;
    memcpy(&value, source, sizeof value);
    return value;
}

INLINE void vstore(real *target, const realv value) {
    memcpy(target, &value, sizeof value);
}

/* The first `count` lanes from memory, and `filler` in any that remain. */
INLINE realv vload_some(const real *source, const int64_t count, const real filler) {
    if (count >= LANES) {
        return vload(source);
    }
    realv value = vsplat(filler);
#if VECTOR_BYTES == 64
    value = X86(mask_loadu)(value, (1u << count) - 1, source);
#else
    for (int64_t lane = 0; lane < count; lane++) {
        value[lane] = source[lane];
    }
#endif
    return value;
}

/* Stores at most `count` lanes. */
INLINE void vstore_some(real *target, const int64_t count, const realv value) {
    if (count >= LANES) {
        vstore(target, value);
        return;
    }
#if VECTOR_BYTES == 64
    X86(mask_storeu)(target, (1u << count) - 1, value);
#else
    for (int64_t lane = 0; lane < count; lane++) {
        target[lane] = value[lane];
    }
#endif
}

/* LANES floats, widened if `real` is double. */
INLINE realv vload_floats(const float *source) {
#if ELEFANT_BITS == 64 && VECTOR_BYTES == 64
    return _mm512_cvtps_pd(_mm256_loadu_ps(source));
#elif ELEFANT_BITS == 64 && VECTOR_BYTES == 32
    return _mm256_cvtps_pd(_mm_loadu_ps(source));
#else
    float __attribute__((vector_size(LANES * sizeof(float)))) narrow;
    memcpy(&narrow, source, sizeof narrow);
    return __builtin_convertvector(narrow, realv);
#endif
}

INLINE maskv vselect_int(const maskv condition, const maskv yes, const maskv no) {
    return (condition & yes) | (~condition & no);
}

INLINE realv vselect(const maskv condition, const realv yes, const realv no) {
    return (realv)vselect_int(condition, (maskv)yes, (maskv)no);
}

/* vmax and vmin return `b` where either is NaN. */
INLINE realv vmax(const realv a, const realv b) {
#ifdef X86
    return X86(max)(a, b);
#else
    return vselect(a > b, a, b);
#endif
}

INLINE realv vmin(const realv a, const realv b) {
#ifdef X86
    return X86(min)(a, b);
#else
    return vselect(a < b, a, b);
#endif
}

INLINE realv vabs(const realv value) {
    return (realv)((maskv)value & ~(maskv)vsplat(-0.0));
}

INLINE realv vsqrt(realv value) {
#ifdef X86
    return X86(sqrt)(value);
#else
    for (int lane = 0; lane < LANES; lane++) {
        value[lane] = __builtin_sqrt(value[lane]);
    }
    return value;
#endif
}

INLINE bool vany(const maskv condition) {
#if VECTOR_BYTES == 64
    return _mm512_test_epi32_mask((__m512i)condition, (__m512i)condition) != 0;
#elif defined(X86)
    return X86(movemask)((realv)condition) != 0;
#else
    lane_int any = 0;
    for (int lane = 0; lane < LANES; lane++) {
        any |= condition[lane];
    }
    return any != 0;
#endif
}

#if VECTOR_BYTES == 64
#define REDUCTION(name, intrinsic, combined)                                                       \
    INLINE real name(const realv value) {                                                          \
        return X86(intrinsic)(value);                                                              \
    }
#else
#define REDUCTION(name, intrinsic, combined)                                                       \
    INLINE real name(const realv value) {                                                          \
        real total = value[0];                                                                     \
        for (int lane = 1; lane < LANES; lane++) {                                                 \
            total = combined;                                                                      \
        }                                                                                          \
        return total;                                                                              \
    }
#endif
REDUCTION(vsum, reduce_add, total + value[lane])
REDUCTION(vlargest, reduce_max, total > value[lane] ? total : value[lane])
REDUCTION(vsmallest, reduce_min, total < value[lane] ? total : value[lane])
#undef REDUCTION
