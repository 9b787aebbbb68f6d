/* What Python calls in elefant-opt. */
#pragma once
#include <elefant/simd.h>

/* Multiplies `vector` by L-BFGS's inverse Hessian. `steps` and `changes` are rings of `capacity`
 * rows, of which the `count` that end at row `newest` are in use. `scratch` holds 2 * capacity
 * values. Returns the number of pairs with positive curvature; the others are passed over. */
int64_t two_loop_recursion(int64_t size, int64_t capacity, int64_t count, int64_t newest,
                           const double *steps, const double *changes, double *scratch,
                           double *vector);
