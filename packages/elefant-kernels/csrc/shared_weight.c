/* String kernel values by one sweep over the sorted suffixes of all the strings concerned.
 *
 * Two suffixes add the total weight of their common prefix, whose length is the least of those
 * between neighbours from one to the other. A stack of rising lengths gives each suffix its sum
 * over all earlier ones in constant time, for many row strings side by side.
 */
#include "native.h"

enum { WIDE = 32 };

/* `width` is a constant at each call. A stack entry holds sums, then counts of earlier suffixes. */
INLINE void sweep(const int width, const Ranking *ranking, const bool backwards,
                  const int32_t first_row, const int32_t first_column, int32_t *restrict depths,
                  double *restrict stack, double *restrict out) {
    const int64_t length = ranking->length;
    double counts[WIDE] = {0};
    int64_t top = 0;
    depths[0] = -1;
    memset(stack, 0, sizeof(double) * 2 * width);
    for (int64_t step = 1; step < length; step++) {
        const int64_t rank = backwards ? length - 1 - step : step;
        const int32_t passed = ranking->owners[backwards ? rank + 1 : rank - 1] - first_row;
        const int32_t depth = (int32_t)min_int(ranking->common[rank + backwards], ranking->longest);
        while (depths[top] >= depth) {
            top--;
        }
        const double *restrict below = stack + top * 2 * width;
        double *restrict entry = stack + ++top * 2 * width;
        depths[top] = depth;
        const double weight = ranking->weights[depth];
        for (int lane = 0; lane < width; lane++) {
            counts[lane] += lane == passed;
            entry[lane] = below[lane] + weight * (counts[lane] - below[width + lane]);
            entry[width + lane] = counts[lane];
        }
        const int64_t column = ranking->owners[rank] - first_column;
        if (column >= 0) {
            for (int lane = 0; lane < width; lane++) {
                out[column * width + lane] += entry[lane];
            }
        }
    }
}

void add_shared_weight(const Ranking *ranking, const bool backwards, const int32_t first_row,
                       const int64_t width, const int32_t first_column, int32_t *depths,
                       double *stack, double *out) {
    const Ranking local = *ranking;
    if (width == WIDE) {
        sweep(WIDE, &local, backwards, first_row, first_column, depths, stack, out);
    } else {
        sweep(1, &local, backwards, first_row, first_column, depths, stack, out);
    }
}
