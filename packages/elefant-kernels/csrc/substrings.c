/* Explicit counts of short substrings. Those of each size are numbered from the size before. */
#include "native.h"

typedef struct {
    int32_t prefix;
    int32_t symbol; /* END in an empty slot */
    int32_t number;
} Slot;

int64_t number_substrings(const int32_t *restrict text, const int64_t length, const int64_t size,
                          const int32_t *restrict prefixes, int32_t *table, const int64_t slots,
                          const bool grow, int32_t *restrict numbers) {
    Slot *restrict entries = (Slot *)table;
    int32_t count = 0;
    for (int64_t at = 0; at < length; at++) {
        const int32_t prefix = prefixes[at];
        /* A prefix holds no separator, so the symbol after it is within the text. */
        const int32_t symbol = prefix < 0 ? END : text[at + size - 1];
        numbers[at] = -1;
        if (symbol < FIRST_SYMBOL) {
            continue;
        }
        const uint64_t key = (uint64_t)prefix << 21 | (uint64_t)symbol;
        uint64_t place = key * 0x9E3779B97F4A7C15u >> 32;
        Slot *slot = entries + (place & (slots - 1));
        while (slot->symbol != END && (slot->symbol != symbol || slot->prefix != prefix)) {
            slot = entries + (++place & (slots - 1));
        }
        if (slot->symbol == END && grow) {
            if (2 * (int64_t)count >= slots) {
                return -1;
            }
            *slot = (Slot){prefix, symbol, count++};
        }
        numbers[at] = slot->symbol == END ? -1 : slot->number;
    }
    return count;
}

void count_substrings(const int32_t *restrict numbers, const int64_t sizes, const int64_t *offsets,
                      const int64_t length, const int64_t *starts, const int64_t strings,
                      int64_t *restrict seen, int64_t *restrict row_starts,
                      int64_t *restrict features, double *restrict counts) {
    /* seen[feature] is one past where the feature was last entered. */
    int64_t entries = 0;
    row_starts[0] = 0;
    for (int64_t string = 0; string < strings; string++) {
        const int64_t first = entries;
        for (int64_t size = 0; size < sizes; size++) {
            for (int64_t at = starts[string]; at < starts[string + 1]; at++) {
                if (numbers[size * length + at] < 0) {
                    continue;
                }
                const int64_t feature = offsets[size] + numbers[size * length + at];
                if (seen[feature] > first) {
                    counts[seen[feature] - 1]++;
                    continue;
                }
                features[entries] = feature;
                counts[entries] = 1;
                seen[feature] = ++entries;
            }
        }
        row_starts[string + 1] = entries;
    }
}
