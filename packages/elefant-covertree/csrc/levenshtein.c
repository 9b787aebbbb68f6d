/* Edit distance by bit vectors (Myers, JACM 1999, in the form of Hyyro, 2003).
 *
 * A column of the usual table is held as two sets of bits: the rows at which it rises, and those
 * at which it falls. The tree measures one pair in 64-bit words. The scan gives each query a
 * 16-bit lane, so that a whole vector of queries meets a string at once.
 */
#include "distances.h"
#include "neighbours.h"

enum { STRINGS = VECTOR_BYTES / 2, IN_REGISTERS = 4 };
typedef uint16_t wordv __attribute__((vector_size(VECTOR_BYTES), aligned(2)));

/* Moves one word of the column on by a symbol. `up` and `down` carry to the next word. */
#define ADVANCE(Word, bits, matches, rises, falls, up, down)                                       \
    do {                                                                                           \
        const Word equal = (matches) | (down);                                                     \
        const Word level = (((equal & (rises)) + (rises)) ^ (rises)) | equal | (falls);            \
        const Word gains = (falls) | ~(level | (rises));                                           \
        const Word losses = level & (rises);                                                       \
        const Word shifted = (gains << 1) | (up);                                                  \
        (rises) = (losses << 1) | (down) | ~(level | shifted);                                     \
        (falls) = shifted & level;                                                                 \
        (up) = gains >> ((bits) - 1);                                                              \
        (down) = losses >> ((bits) - 1);                                                           \
    } while (0)

typedef struct {
    const int32_t *symbols;
    int64_t length;
} String;

INLINE String string_at(const Points *points, const int64_t index) {
    const int64_t start = points->starts[index];
    return (String){(const int32_t *)points->values + start, points->starts[index + 1] - start};
}

/* The scratch holds, for each symbol, the positions at which the source has it. */
void mark_pattern(const Source *source, const bool present) {
    const String pattern = string_at(&source->space->sources, source->index);
    const int64_t words = (pattern.length + 63) / 64;
    uint64_t *table = source->scratch;
    for (int64_t at = 0; at < pattern.length; at++) {
        uint64_t *word = table + pattern.symbols[at] * words + at / 64;
        *word = present ? *word | 1ull << at % 64 : 0;
    }
}

INLINE int64_t one_pair(const int64_t words, const uint64_t *table, const int64_t length,
                        const String text, uint64_t *rises, uint64_t *falls) {
    for (int64_t word = 0; word < words; word++) {
        rises[word] = ~0ull;
    }
    for (int64_t at = 0; at < text.length; at++) {
        const uint64_t *matches = table + text.symbols[at] * words;
        uint64_t up = 1;
        uint64_t down = 0;
        for (int64_t word = 0; word < words; word++) {
            ADVANCE(uint64_t, 64, matches[word], rises[word], falls[word], up, down);
        }
    }
    int64_t distance = text.length;
    for (int64_t word = 0; word < words; word++) {
        const uint64_t used = ~0ull >> max_int(0, 64 * word + 64 - length);
        distance += __builtin_popcountll(rises[word] & used);
        distance -= __builtin_popcountll(falls[word] & used);
        rises[word] = falls[word] = 0;
    }
    return distance;
}

double edit_distance(const Source *source, const int64_t target, const double bound) {
    const int64_t length = string_at(&source->space->sources, source->index).length;
    const String text = string_at(&source->space->targets, target);
    const int64_t words = (length + 63) / 64;
    uint64_t *table = source->scratch;
    if (fabs((double)(length - text.length)) > bound) {
        return INFINITY;
    }
    if (words == 1) {
        return one_pair(1, table, length, text, &(uint64_t){0}, &(uint64_t){0});
    }
    uint64_t *column = table + source->space->symbols * words;
    return one_pair(words, table, length, text, column, column + words);
}

/* The queries that share a vector. */
typedef struct {
    Neighbours best[STRINGS];
    int count;
    wordv limits; /* a neighbour is nearer than this */
    wordv *table;
    wordv *used;
} Group;

INLINE wordv count_bits(wordv bits) {
    bits -= (bits >> 1) & 0x5555;
    bits = (bits & 0x3333) + ((bits >> 2) & 0x3333);
    return (((bits + (bits >> 4)) & 0x0f0f) * 0x0101) >> 8;
}

/* Strings come in ascending order, so one that only ties with the k-th is too late. */
INLINE uint16_t limit_of(const Neighbours *best) {
    return fmin(best->bound + (best->found->k == 0), UINT16_MAX);
}

INLINE void meet_strings(const int64_t words, Group *group, const Points *targets,
                         const int64_t begin, const int64_t end, wordv *rises, wordv *falls) {
    for (int64_t target = begin; target < end; target++) {
        const String text = string_at(targets, target);
        for (int64_t word = 0; word < words; word++) {
            rises[word] = ~(wordv){0};
            falls[word] = (wordv){0};
        }
        for (int64_t at = 0; at < text.length; at++) {
            const wordv *matches = group->table + text.symbols[at] * words;
            wordv up = (wordv){0} + 1;
            wordv down = {0};
            for (int64_t word = 0; word < words; word++) {
                ADVANCE(wordv, 16, matches[word], rises[word], falls[word], up, down);
            }
        }
        wordv distances = (wordv){0} + (uint16_t)text.length;
        for (int64_t word = 0; word < words; word++) {
            distances += count_bits(rises[word] & group->used[word]);
            distances -= count_bits(falls[word] & group->used[word]);
        }
        if (!vany((maskv)(distances < group->limits) != 0)) {
            continue;
        }
        for (int lane = 0; lane < group->count; lane++) {
            if (distances[lane] < group->limits[lane]) {
                offer(&group->best[lane], distances[lane], target);
                group->limits[lane] = limit_of(&group->best[lane]);
            }
        }
    }
}

/* Every string is shorter than UINT16_MAX. */
void scan_strings(const Space *space, const int64_t *queries, const int64_t count,
                  const int64_t begin, const int64_t end, Found *found, void *scratch) {
    const Points *targets = &space->targets;
    for (int64_t first = 0; first < count; first += STRINGS) {
        Group group = {.count = min_int(STRINGS, count - first), .table = scratch};
        int64_t words = 1;
        for (int lane = 0; lane < group.count; lane++) {
            group.best[lane] = neighbours_of(found, queries[first + lane]);
            group.limits[lane] = limit_of(&group.best[lane]);
            words = max_int(words,
                            (string_at(&space->sources, queries[first + lane]).length + 15) / 16);
        }
        group.used = group.table + space->symbols * words;
        memset(scratch, 0, (space->symbols + 1) * words * sizeof(wordv));
        for (int lane = 0; lane < group.count; lane++) {
            const String pattern = string_at(&space->sources, queries[first + lane]);
            for (int64_t at = 0; at < pattern.length; at++) {
                group.table[pattern.symbols[at] * words + at / 16][lane] |= 1 << at % 16;
                group.used[at / 16][lane] |= 1 << at % 16;
            }
        }
        wordv rises[IN_REGISTERS];
        wordv falls[IN_REGISTERS];
        if (words == 1) {
            meet_strings(1, &group, targets, begin, end, rises, falls);
        } else if (words == 2) {
            meet_strings(2, &group, targets, begin, end, rises, falls);
        } else if (words == IN_REGISTERS) {
            meet_strings(IN_REGISTERS, &group, targets, begin, end, rises, falls);
        } else {
            wordv *column = group.used + words;
            meet_strings(words, &group, targets, begin, end, column, column + words);
        }
    }
}
