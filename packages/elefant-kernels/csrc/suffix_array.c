/* Suffix sorting in linear time by induction (Nong, Zhang & Chan, 2009), and common prefixes in
 * text order (Kärkkäinen, Manzini & Puglisi, 2009).
 *
 * A suffix rises if it sorts before the next one, and falls otherwise. A valley is a rising suffix
 * after a falling one. Once the valleys are in order, two sweeps put all the others in place.
 */
#include "native.h"

enum { FALLING, RISING, VALLEY };
enum { EMPTY = -1, AHEAD = 48 };
/* A comparison reads about so many, which may lie across two cache lines. */
enum { FEW_SYMBOLS = 4 };

typedef struct {
    const int32_t *text;
    int32_t length;
    int32_t alphabet;
    int32_t *suffixes;
    int32_t *sizes;   /* of each symbol's bucket */
    int32_t *cursors; /* where each bucket is next written */
    uint8_t *kinds;
} Sorting;

static void point_at_buckets(const Sorting *sorting, const bool at_ends) {
    int32_t total = 0;
    for (int32_t symbol = 0; symbol < sorting->alphabet; symbol++) {
        sorting->cursors[symbol] = at_ends ? total + sorting->sizes[symbol] : total;
        total += sorting->sizes[symbol];
    }
}

static void classify(const Sorting *sorting) {
    const int32_t *text = sorting->text;
    uint8_t *kinds = sorting->kinds;
    memset(sorting->sizes, 0, sizeof(int32_t) * sorting->alphabet);
    sorting->sizes[END] = 1;
    bool next_rises = true;
    for (int32_t at = sorting->length - 2; at >= 0; at--) {
        const bool rises = (text[at] < text[at + 1]) | ((text[at] == text[at + 1]) & next_rises);
        kinds[at + 1] = next_rises + (next_rises & !rises);
        sorting->sizes[text[at]]++;
        next_rises = rises;
    }
    kinds[0] = next_rises;
}

/* The sweeps tell a suffix's kind from the symbols alone, to spare a second cache miss. A branch on
 * it would often be guessed wrong, so a suffix of the other kind is written to END's place. */
static void induce(const Sorting *sorting) {
    const int32_t *restrict text = sorting->text;
    int32_t *restrict suffixes = sorting->suffixes;
    int32_t *restrict cursors = sorting->cursors;
    const int32_t length = sorting->length;
    point_at_buckets(sorting, false);
    for (int32_t rank = 0; rank < length; rank++) {
        __builtin_prefetch(text + max_int(suffixes[min_int(rank + AHEAD, length - 1)], 0));
        const int32_t at = max_int(suffixes[rank] - 1, 0);
        const bool falls = (suffixes[rank] > 0) & (text[at] >= text[at + 1]);
        const int32_t place = cursors[text[at]];
        suffixes[place & -falls] = at;
        cursors[text[at]] = place + falls;
    }
    point_at_buckets(sorting, true);
    for (int32_t rank = length - 1; rank > 0; rank--) {
        __builtin_prefetch(text + max_int(suffixes[max_int(rank - AHEAD, 0)], 0));
        const int32_t at = max_int(suffixes[rank] - 1, 0);
        const int32_t place = cursors[text[at]] - 1;
        const bool rises = (suffixes[rank] > 0) & (text[at] - (rank > place) < text[at + 1]);
        suffixes[place & -rises] = at;
        cursors[text[at]] = place + !rises;
    }
    suffixes[0] = length - 1;
}

/* Sorts the stretches from one valley to the next, and moves the valleys to the front. */
static int32_t sort_stretches(const Sorting *sorting) {
    int32_t *suffixes = sorting->suffixes;
    memset(suffixes, EMPTY, sizeof(int32_t) * sorting->length);
    point_at_buckets(sorting, true);
    for (int32_t at = 1; at < sorting->length; at++) {
        /* The others go to the place of END, which is the last valley. */
        const bool valley = sorting->kinds[at] == VALLEY;
        const int32_t place = sorting->cursors[sorting->text[at]] -= valley;
        suffixes[place & -valley] = at;
    }
    induce(sorting);
    int32_t valleys = 0;
    for (int32_t rank = 0; rank < sorting->length; rank++) {
        __builtin_prefetch(sorting->kinds + suffixes[min_int(rank + AHEAD, sorting->length - 1)]);
        const int32_t at = suffixes[rank];
        suffixes[valleys] = at;
        valleys += sorting->kinds[at] == VALLEY;
    }
    return valleys;
}

static bool same_stretch(const Sorting *sorting, const int32_t first, const int32_t second) {
    for (int32_t step = 0; sorting->text[first + step] == sorting->text[second + step]; step++) {
        const bool first_ends = sorting->kinds[first + step] == VALLEY;
        const bool second_ends = sorting->kinds[second + step] == VALLEY;
        if (step > 0 && (first_ends || second_ends)) {
            return first_ends && second_ends;
        }
    }
    return false;
}

/* Writes a shorter text, with a symbol for each stretch, at the back. Returns its alphabet. */
static int32_t name_stretches(const Sorting *sorting, const int32_t valleys) {
    int32_t *suffixes = sorting->suffixes;
    memset(suffixes + valleys, EMPTY, sizeof(int32_t) * (sorting->length - valleys));
    int32_t name = 0;
    for (int32_t rank = 0; rank < valleys; rank++) {
        const int32_t later = suffixes[min_int(rank + AHEAD, valleys - 1)];
        __builtin_prefetch(sorting->text + later);
        __builtin_prefetch(sorting->text + later + FEW_SYMBOLS);
        __builtin_prefetch(sorting->kinds + later);
        __builtin_prefetch(suffixes + valleys + later / 2, 1);
        name += rank > 0 && !same_stretch(sorting, suffixes[rank - 1], suffixes[rank]);
        /* Valleys are never adjacent, so halving keeps them apart. */
        suffixes[valleys + suffixes[rank] / 2] = name;
    }
    int32_t back = sorting->length;
    for (int32_t at = sorting->length - 1; at >= valleys; at--) {
        const int32_t found = suffixes[at];
        suffixes[back - 1] = found;
        back -= found != EMPTY;
    }
    return name + 1;
}

/* From the order of the shorter text's suffixes, puts the valleys at the ends of their buckets. */
static void place_valleys(const Sorting *sorting, const int32_t valleys) {
    int32_t *suffixes = sorting->suffixes;
    int32_t *positions = suffixes + sorting->length - valleys;
    for (int32_t at = 1, found = 0; found < valleys; at++) {
        positions[found] = at;
        found += sorting->kinds[at] == VALLEY;
    }
    for (int32_t rank = 0; rank < valleys; rank++) {
        suffixes[rank] = positions[suffixes[rank]];
    }
    memset(suffixes + valleys, EMPTY, sizeof(int32_t) * (sorting->length - valleys));
    point_at_buckets(sorting, true);
    for (int32_t rank = valleys - 1; rank >= 0; rank--) {
        __builtin_prefetch(sorting->text + suffixes[max_int(rank - AHEAD, 0)]);
        const int32_t at = suffixes[rank];
        suffixes[rank] = EMPTY;
        suffixes[--sorting->cursors[sorting->text[at]]] = at;
    }
}

static void sort(const int32_t *text, const int32_t length, const int32_t alphabet,
                 int32_t *suffixes, int32_t *workspace, uint8_t *kinds) {
    if (length == 1) {
        suffixes[0] = 0;
        return;
    }
    const Sorting sorting = {text, length, alphabet, suffixes, workspace, workspace + alphabet,
                             kinds};
    classify(&sorting);
    const int32_t valleys = sort_stretches(&sorting);
    const int32_t names = name_stretches(&sorting, valleys);
    const int32_t *shorter = suffixes + length - valleys;
    if (names < valleys) {
        sort(shorter, valleys, names, suffixes, workspace + 2 * (int64_t)alphabet, kinds + length);
    } else {
        for (int32_t at = 0; at < valleys; at++) {
            suffixes[shorter[at]] = at;
        }
    }
    place_valleys(&sorting, valleys);
    induce(&sorting);
}

static void find_common_prefixes(const int32_t *restrict text, const int32_t length,
                                 const int32_t *restrict suffixes, int32_t *restrict common,
                                 int32_t *restrict by_position) {
    for (int32_t rank = 0; rank < length; rank++) {
        __builtin_prefetch(by_position + suffixes[min_int(rank + AHEAD, length - 1)], 1);
        by_position[suffixes[rank]] = suffixes[max_int(rank - 1, 0)];
    }
    /* Dropping its first symbol shortens a suffix's common prefix by at most one. */
    int32_t shared = 0;
    for (int32_t at = 0; at < length; at++) {
        const int32_t *later = text + by_position[min_int(at + AHEAD, length - 1)] + shared;
        __builtin_prefetch(later);
        __builtin_prefetch(later + FEW_SYMBOLS);
        const int32_t before = by_position[at];
        while (text[at + shared] >= FIRST_SYMBOL && text[at + shared] == text[before + shared]) {
            shared++;
        }
        by_position[at] = shared;
        shared -= shared > 0;
    }
    for (int32_t rank = 0; rank < length; rank++) {
        common[rank] = by_position[suffixes[rank]];
    }
}

void sort_suffixes(const int32_t *text, const int32_t length, const int32_t alphabet,
                   int32_t *suffixes, int32_t *common, int32_t *workspace, uint8_t *kinds) {
    sort(text, length, alphabet, suffixes, workspace, kinds);
    find_common_prefixes(text, length, suffixes, common, workspace);
}
