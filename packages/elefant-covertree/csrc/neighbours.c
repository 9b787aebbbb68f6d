#include "neighbours.h"

#include <math.h>

/* The longest list that is updated in registers, in vectors. Only the widest ones gain by it. */
enum { MOST_PARTS = 2 };

/* Each lane takes the value of the next, and the last takes the first of `after`. */
INLINE realv next_lanes(const realv part, const realv after) {
#ifdef __clang__
    realv next = vsplat(after[0]);
    for (int lane = 1; lane < LANES; lane++) {
        next[lane - 1] = part[lane];
    }
    return next;
#else
    return __builtin_shuffle(part, after, vlane_numbers() + 1);
#endif
}

/* `worse` for a vector. Distances are not negative, so their bits compare as integers. */
INLINE maskv worse_lanes(const realv distances, const maskv indices, const maskv distance,
                         const int64_t index) {
    return (maskv)distances - (indices > index) > distance;
}

/* Insertion into a descending list without a branch, as half of those would be mispredicted. */
INLINE void insert_marked(const int parts, Neighbours *best, uint64_t marked, const double *totals,
                          const bool squared, const int32_t *points) {
    const int64_t k = best->found->k;
    realv distances[MOST_PARTS + 1];
    maskv indices[MOST_PARTS + 1];
    for (int part = 0; part <= parts; part++) {
        const int64_t used = part < parts ? max_int(k - part * LANES, 0) : 0;
        distances[part] = vload_some(best->distances + part * LANES, used, -1);
        indices[part] = (maskv)vload_some((double *)best->indices + part * LANES, used, 0);
    }
    for (; marked; marked &= marked - 1) {
        const int at = __builtin_ctzll(marked);
        const realv distance = vsplat(squared ? sqrt(totals[at]) : totals[at]);
        const int64_t index = points[at] + best->found->offset;
        for (int part = 0; part < parts; part++) {
            const realv next_distances = next_lanes(distances[part], distances[part + 1]);
            const maskv next_indices =
                (maskv)next_lanes((realv)indices[part], (realv)indices[part + 1]);
            const maskv leaves =
                worse_lanes(distances[part], indices[part], (maskv)distance, index);
            const maskv follows = worse_lanes(next_distances, next_indices, (maskv)distance, index);
            distances[part] = vselect(leaves, distance, distances[part]);
            distances[part] = vselect(follows, next_distances, distances[part]);
            indices[part] = vselect_int(leaves, (maskv){0} + index, indices[part]);
            indices[part] = vselect_int(follows, next_indices, indices[part]);
        }
    }
    for (int part = 0; part < parts; part++) {
        const int64_t used = max_int(k - part * LANES, 0);
        vstore_some(best->distances + part * LANES, used, distances[part]);
        vstore_some((double *)best->indices + part * LANES, used, (realv)indices[part]);
    }
    best->bound = distances[0][0];
}

void offer_marked(Neighbours *best, uint64_t marked, const double *totals, const bool squared,
                  const int32_t *points) {
    const int64_t k = best->found->k;
    if (k <= 1 || k > MOST_PARTS * LANES || LANES < 8) {
        for (; marked; marked &= marked - 1) {
            const int at = __builtin_ctzll(marked);
            offer(best, squared ? sqrt(totals[at]) : totals[at], points[at]);
        }
    } else if (k <= LANES) {
        insert_marked(1, best, marked, totals, squared, points);
    } else {
        insert_marked(MOST_PARTS, best, marked, totals, squared, points);
    }
}

void sort_neighbours(const Found *found, const int64_t begin, const int64_t end) {
    Found lists = *found;
    const bool heap = lists.k > SHORT_LIST;
    for (int64_t query = begin; query < end; query++) {
        const Neighbours best = neighbours_of(&lists, query);
        for (int64_t last = lists.k - 1; last >= (heap ? 1 : (lists.k + 1) / 2); last--) {
            const int64_t first = heap ? 0 : lists.k - 1 - last;
            const double distance = best.distances[last];
            const int64_t index = best.indices[last];
            place(&best, last, best.distances[first], best.indices[first]);
            if (heap) {
                replace_worst(&best, true, last, distance, index);
            } else {
                place(&best, first, distance, index);
            }
        }
    }
}
