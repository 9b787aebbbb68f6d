/* Linked into every library, so that Python can ask the baseline one what else would run. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

/* 0 for the baseline, 1 for AVX2 with FMA, 2 for AVX-512. */
static int instruction_set_level(void) {
#if defined(__x86_64__)
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) {
        return 0;
    }
    const int wide = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                     __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw");
    return wide ? 2 : 1;
#else
    return 0;
#endif
}
