#include "neighbours.h"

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
