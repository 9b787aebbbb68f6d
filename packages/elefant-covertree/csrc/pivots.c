/* The distances that pivots.py asks for. */
#include "distances.h"
#include "neighbours.h"

void measure_from(Space *space, const int64_t source, const int32_t *targets, const int64_t count,
                  double *out, void *scratch) {
    Source from = {space, scratch, -1, NULL, 0};
    aim(&from, source);
    measure(&from, targets, count, INFINITY, out);
    release(&from);
}

int64_t offer_in_order(Space *space, const int64_t query, const int32_t *order, const double *lower,
                       const int64_t count, Found *found, void *scratch) {
    Source from = {space, scratch, -1, NULL, 0};
    Neighbours best = neighbours_of(found, query);
    aim(&from, query);
    for (int64_t at = 0; at < count && lower[order[at]] <= best.bound && !space->failed; at++) {
        double distance;
        measure(&from, order + at, 1, best.bound, &distance);
        offer(&best, distance, order[at]);
    }
    release(&from);
    return from.measured;
}
