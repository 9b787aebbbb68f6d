/* Algorithm 7.4 of Nocedal and Wright, Numerical Optimization. */
#include "native.h"
#include "vectors.h"

int64_t two_loop_recursion(const int64_t size, const int64_t capacity, const int64_t count,
                           const int64_t newest, const double *steps, const double *changes,
                           double *scratch, double *vector) {
    double *curvatures = scratch, *weights = scratch + capacity;
    double scale = 1;
    int64_t used = 0;
    for (int64_t age = 0; age < count; age++) {
        const int64_t start = (newest - age + capacity) % capacity * size;
        const double *step = steps + start, *change = changes + start;
        curvatures[age] = dot(size, step, change);
        if (curvatures[age] > 0) {
            if (used++ == 0) {
                scale = curvatures[age] / dot(size, change, change);
            }
            weights[age] = dot(size, step, vector) / curvatures[age];
            add_multiple(size, -weights[age], change, vector);
        }
    }
    for (int64_t i = 0; i < size; i++) {
        vector[i] *= scale;
    }
    for (int64_t age = count - 1; age >= 0; age--) {
        const int64_t start = (newest - age + capacity) % capacity * size;
        if (curvatures[age] > 0) {
            const double excess = dot(size, changes + start, vector) / curvatures[age];
            add_multiple(size, weights[age] - excess, steps + start, vector);
        }
    }
    return used;
}
