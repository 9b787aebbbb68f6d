/* Exhaustive search, for data on which a tree cannot prune.
 *
 * For Euclidean distance, a single-precision matrix product gives a lower bound on every squared
 * distance, with its worst-case rounding error taken off. Only a pair that the bound cannot rule
 * out is measured, in double precision, so the answer is the tree's.
 */
#include "distances.h"
#include "neighbours.h"

enum { BATCH = 256, RUN = 64 };

typedef void Sgemm(const char *, const char *, const int *, const int *, const int *, const float *,
                   const float *, const int *, const float *, const int *, const float *, float *,
                   const int *);
typedef float floatv __attribute__((vector_size(VECTOR_BYTES), aligned(4)));
typedef float halfv __attribute__((vector_size(VECTOR_BYTES / 2), aligned(4)));

void scan_pairs(Space *space, const int64_t *queries, const int64_t count, const int64_t begin,
                const int64_t end, Found *found, void *scratch) {
    Source source = {space, scratch, -1, NULL, 0};
    for (int64_t first = begin; first < end && !space->failed; first += BATCH) {
        const int64_t size = min_int(BATCH, end - first);
        int32_t targets[BATCH];
        double distances[BATCH];
        for (int64_t at = 0; at < size; at++) {
            targets[at] = first + at;
        }
        for (int64_t query = 0; query < count; query++) {
            Neighbours best = neighbours_of(found, queries[query]);
            aim(&source, queries[query]);
            measure(&source, targets, size, best.bound, distances);
            for (int64_t at = 0; at < size; at++) {
                offer(&best, distances[at], targets[at]);
            }
        }
    }
    release(&source);
}

/* Centres, scales and rounds a row. Returns its squared length less its share of the error. */
static float pack_row(const Scan *scan, const Points *points, const int64_t row, float *packed) {
    const int64_t features = points->features;
    const void *values = row_address(points, row);
    realv squares = {0};
    int64_t at = 0;
    for (; at + LANES <= features; at += LANES) {
        const realv part =
            (load_part(points->single, values, at) - vload(scan->origin + at)) * scan->scale;
        *(halfv *)(packed + at) = __builtin_convertvector(part, halfv);
        squares += part * part;
    }
    double norm = vsum(squares);
    for (; at < features; at++) {
        const double value = (coordinate(points, row, at) - scan->origin[at]) * scan->scale;
        packed[at] = value;
        norm += value * value;
    }
    const double error = (features + 32) * 0x1.2p-24;
    if (!(norm < 1e30 && error < 0.1)) {
        /* Beyond single precision: every pair with this row is measured. */
        memset(packed, 0, features * sizeof *packed);
        return -INFINITY;
    }
    return norm * (1 - error) - 1e-25;
}

void pack_sources(const Space *space, const Scan *scan, const int64_t *queries,
                  const int64_t count) {
    for (int64_t at = 0; at < count; at++) {
        float *packed = scan->sources + at * space->sources.features;
        scan->source_norms[at] = pack_row(scan, &space->sources, queries[at], packed);
    }
}

/* One bit for each of RUN pairs whose product and norm add up to at most `limit`. */
INLINE uint64_t within(const float *products, const float *norms, const float limit) {
    uint64_t bits = 0;
    for (int at = 0; at < RUN; at += 2 * LANES) {
        const floatv sums = *(const floatv *)(products + at) + *(const floatv *)(norms + at);
#if VECTOR_BYTES == 64
        bits |= (uint64_t)_mm512_cmp_ps_mask(sums, _mm512_set1_ps(limit), _CMP_LE_OQ) << at;
#elif defined(X86)
        bits |= (uint64_t)PASTE(X86_PREFIX, movemask_ps)((floatv)(sums <= limit)) << at;
#else
        for (int lane = 0; lane < 2 * LANES; lane++) {
            bits |= (uint64_t)(sums[lane] <= limit) << (at + lane);
        }
#endif
    }
    return bits;
}

INLINE float limit_for(const Scan *scan, const double bound, const float norm) {
    const double scaled = (bound + 1e-158) * scan->scale;
    return scaled * scaled * (1 + 0x1p-20) - norm;
}

static void sift(const Space *space, const Scan *scan, Neighbours best, const float norm,
                 const float *products, const int64_t first, const int64_t size) {
    const double *vector = (const double *)row_address(&space->sources, best.query);
    float limit = limit_for(scan, best.bound, norm);
    for (int64_t run = 0; run < size; run += RUN) {
        uint64_t near = within(products + run, scan->target_norms + run, limit);
        for (near &= ~0ull >> max_int(0, run + RUN - size); near; near &= near - 1) {
            const int64_t at = run + __builtin_ctzll(near);
            if (products[at] + scan->target_norms[at] <= limit) {
                const int32_t target = first + at;
                double distance;
                measure_rows(EUCLIDEAN, vector, &space->targets, &target, 1, &distance);
                offer(&best, distance, target);
                limit = limit_for(scan, best.bound, norm);
            }
        }
    }
}

void scan_products(const Space *space, const Scan *scan, const int64_t *queries,
                   const int64_t count, const int64_t begin, const int64_t end, Found *found) {
    const int features = space->targets.features;
    const int tile = scan->tile;
    for (int64_t first = begin; first < end; first += tile) {
        const int size = min_int(tile, end - first);
        for (int64_t at = 0; at < size; at++) {
            float *packed = scan->targets + at * features;
            scan->target_norms[at] = pack_row(scan, &space->targets, first + at, packed);
        }
        for (int64_t top = 0; top < count; top += scan->band) {
            const int height = min_int(scan->band, count - top);
            ((Sgemm *)scan->sgemm)("T", "N", &size, &height, &features, &(float){-2}, scan->targets,
                                   &features, scan->sources + top * features, &features,
                                   &(float){0}, scan->products, &tile);
            for (int64_t row = 0; row < height; row++) {
                sift(space, scan, neighbours_of(found, queries[top + row]),
                     scan->source_norms[top + row], scan->products + row * tile, first, size);
            }
        }
    }
}
