/* The structure of L, from the elimination tree: Liu, "The role of elimination trees in sparse
 * factorization" (1990). Row i of L is the union of the tree's paths from the entries of row i of
 * the matrix up to i. The arrays of the numeric phase serve as scratch.
 */
#include "arena.h"
#include "supernode.h"

/* Up to this many values for each entry, copying them all is quicker than placing the entries. */
enum { LITTLE_FILL = 3 };

int64_t lay_out_analysis(Factor *factor, double *memory) {
    Arena arena = arena_in(memory);
    int32_t **indices[] = {&factor->order,        &factor->position, &factor->parent,
                           &factor->first,        &factor->owner,    &factor->waiting,
                           &factor->next_waiting, &factor->progress, &factor->local};
    double **vectors[] = {&factor->pivot, &factor->inverse_pivot, &factor->magnitude,
                          &factor->permuted, &factor->gathered};
    for (size_t k = 0; k < sizeof indices / sizeof *indices; k++) {
        TAKE(&arena, *indices[k], factor->size + 1);
    }
    for (size_t k = 0; k < sizeof vectors / sizeof *vectors; k++) {
        TAKE(&arena, *vectors[k], factor->size + SPARE);
    }
    TAKE(&arena, factor->row_start, factor->size + 1);
    TAKE(&arena, factor->value_start, factor->size + 1);
    return doubles_in(arena);
}

int64_t lay_out_panels(Factor *factor, double *memory) {
    Arena arena = arena_in(memory);
    TAKE(&arena, factor->rows, factor->row_count);
    const int64_t lower = (factor->entries + factor->size) / 2;
    const bool whole = factor->value_count <= LITTLE_FILL * lower;
    TAKE(&arena, factor->loaded, whole ? factor->value_count + SPARE : lower);
    factor->target = whole ? NULL : take(&arena, lower * sizeof *factor->target);
    TAKE(&arena, factor->pairs, factor->pair_count);
    TAKE(&arena, factor->values, factor->value_count + SPARE);
    return doubles_in(arena);
}

/* Where the rows end that follow row i in the order and have all its entries, its diagonal too.
 * Those of a dense H do, and the first of them stands for all. */
INLINE int32_t end_of_twins(const Saddle *matrix, const Factor *factor, const int32_t i) {
    const int32_t row = factor->order[i], *index = matrix->index + matrix->start[row];
    const int64_t length = matrix->start[row + 1] - matrix->start[row];
    const bool may_have =
        length > THIN && matrix->diagonal[row] != 0 && matrix->split[row] > matrix->start[row];
    int32_t end = i + 1;
    for (; may_have && end < factor->size; end++) {
        const int64_t *start = matrix->start + factor->order[end];
        if (start[1] - start[0] != length ||
            memcmp(index, matrix->index + start[0], length * sizeof *index)) {
            break;
        }
    }
    return end;
}

static void find_tree(const Saddle *matrix, Factor *factor) {
    int32_t *shortcut = factor->local;
    for (int32_t i = 0; i < factor->size; i++) {
        factor->position[factor->order[i]] = i;
    }
    for (int32_t i = 0, end; i < factor->size; i = end) {
        const int32_t row = factor->order[i];
        end = end_of_twins(matrix, factor, i);
        for (int32_t twin = i; twin < end; twin++) {
            factor->parent[twin] = shortcut[twin] = twin + 1 < end ? twin + 1 : NONE;
        }
        for (int64_t k = matrix->start[row]; k < matrix->start[row + 1]; k++) {
            for (int32_t j = factor->position[matrix->index[k]]; j != NONE && j < i;) {
                const int32_t above = shortcut[j];
                shortcut[j] = i;
                if (above == NONE) {
                    factor->parent[j] = i;
                }
                j = above;
            }
        }
    }
}

static void count_columns(const Saddle *matrix, const Factor *factor, int32_t *counts) {
    int32_t *visited = factor->local;
    for (int32_t i = 0, end; i < factor->size; i = end) {
        const int32_t row = factor->order[i];
        end = end_of_twins(matrix, factor, i);
        for (int32_t twin = i; twin < end; twin++) {
            visited[twin] = i;
            counts[twin] = end - twin;
        }
        for (int64_t k = matrix->start[row]; k < matrix->start[row + 1]; k++) {
            for (int32_t j = factor->position[matrix->index[k]]; j < i && visited[j] != i;
                 j = factor->parent[j]) {
                visited[j] = i;
                counts[j] += end - i;
            }
        }
    }
}

static void renumber(Factor *factor, const int32_t *renumbered) {
    int32_t *old = factor->local;
    memcpy(old, factor->parent, factor->size * sizeof *old);
    for (int64_t j = 0; j < factor->size; j++) {
        factor->parent[renumbered[j]] = old[j] == NONE ? NONE : renumbered[old[j]];
    }
    for (int64_t row = 0; row < factor->size; row++) {
        factor->position[row] = renumbered[factor->position[row]];
        factor->order[factor->position[row]] = row;
    }
}

/* Renumbers the tree so that each subtree is contiguous, which brings supernodes together. */
static void postorder(Factor *factor) {
    int32_t *room = factor->waiting, *renumbered = factor->next_waiting;
    const int64_t size = factor->size;
    memset(room, 0, size * sizeof *room);
    for (int64_t j = 0; j < size; j++) {
        room[j]++;
        if (factor->parent[j] != NONE) {
            room[factor->parent[j]] += room[j];
        }
    }
    /* Once a node has its number, `room` is the end of what is left for its children. */
    int32_t roots_end = size;
    for (int64_t j = size - 1; j >= 0; j--) {
        int32_t *end = factor->parent[j] == NONE ? &roots_end : room + factor->parent[j];
        renumbered[j] = *end - 1;
        *end -= room[j];
        room[j] = renumbered[j];
    }
    renumber(factor, renumbered);
}

/* Thin leaves are most of the columns in many problems. Sorted by length, they give the loops
 * over them a branch that the processor can predict. */
static void put_leaves_first(Factor *factor, int32_t *counts) {
    int32_t *group = factor->waiting, *renumbered = factor->next_waiting;
    int32_t starts[THIN + 2] = {0};
    for (int64_t j = 0; j < factor->size; j++) {
        const bool leaf = j == 0 || factor->parent[j - 1] != j;
        group[j] = leaf && counts[j] <= THIN ? counts[j] - 1 : THIN;
        starts[group[j] + 1]++;
    }
    for (int g = 0; g < THIN; g++) {
        starts[g + 1] += starts[g];
    }
    for (int64_t j = 0; j < factor->size; j++) {
        renumbered[j] = starts[group[j]]++;
    }
    memcpy(group, counts, factor->size * sizeof *counts);
    for (int64_t j = 0; j < factor->size; j++) {
        counts[renumbered[j]] = group[j];
    }
    renumber(factor, renumbered);
}

/* A few stored zeros cost less than a narrow panel does. */
INLINE bool worth_joining(const int64_t width, const int64_t height, const int64_t entries) {
    const int64_t stored = width * height - width * (width - 1) / 2;
    return width <= MAX_WIDTH && stored - entries <= (width <= 8 ? 0.25 : 0.1) * stored;
}

/* Whether column j has every row that column j - 1 has below it: as its parent, or as a sibling
 * with all their parent's rows. The latter turns the rows of a dense A into panels. */
INLINE bool covers_previous(const Factor *factor, const int32_t *counts, const int64_t j) {
    const int32_t parent = factor->parent[j - 1];
    return parent == j ||
           (parent != NONE && parent == factor->parent[j] && counts[j] == counts[parent] + 1);
}

void find_supernodes(const Saddle *matrix, Factor *factor) {
    int32_t *counts = factor->progress;
    find_tree(matrix, factor);
    postorder(factor);
    count_columns(matrix, factor, counts);
    put_leaves_first(factor, counts);
    int64_t supernode = 0;
    factor->row_start[0] = factor->value_start[0] = 0;
    factor->operations = factor->pair_count = 0;
    for (int64_t first = 0, end; first < factor->size; first = end, supernode++) {
        int64_t entries = counts[first];
        for (end = first + 1; end < factor->size && covers_previous(factor, counts, end); end++) {
            entries += counts[end];
            if (counts[first] <= THIN ||
                !worth_joining(end - first + 1, end - first + counts[end], entries)) {
                break;
            }
        }
        const int64_t width = end - first, height = width - 1 + counts[end - 1];
        for (int64_t j = first; j < end; j++) {
            factor->owner[j] = supernode;
            factor->operations += (double)counts[j] * counts[j];
        }
        factor->pair_count += is_thin(width, height) ? height * (height - 1) / 2 : 0;
        factor->first[supernode] = first;
        factor->row_start[supernode + 1] = factor->row_start[supernode] + height;
        factor->value_start[supernode + 1] = factor->value_start[supernode] + width * height;
    }
    factor->first[supernode] = factor->size;
    factor->supernodes = supernode;
    factor->row_count = factor->row_start[supernode];
    factor->value_count = factor->value_start[supernode];
}

static void find_pairs(Factor *factor) {
    int64_t *pair = factor->pairs;
    for (int64_t s = 0; s < factor->supernodes; s++) {
        const Panel thin = panel_of(factor, s);
        for (int64_t c = 1; c < thin.height && is_thin(thin.width, thin.height); c++) {
            const Panel panel = panel_of(factor, factor->owner[thin.rows[c]]);
            const double *column = panel.values + (thin.rows[c] - panel.first) * panel.height;
            for (int64_t r = c, place = 0; r < thin.height; r++) {
                place = find_row(panel, thin.rows[r], place);
                *pair++ = column + place - factor->values;
            }
        }
    }
}

/* Column by column, so that loading the matrix writes the panels in order. */
static void find_targets(const Saddle *matrix, Factor *factor) {
    int64_t placed = 0;
    if (!factor->target) {
        memset(factor->loaded, 0, (factor->value_count + SPARE) * sizeof *factor->loaded);
    }
    for (int64_t s = 0; s < factor->supernodes; s++) {
        const Panel panel = panel_of(factor, s);
        for (int64_t r = 0; r < panel.height; r++) {
            factor->local[panel.rows[r]] = r;
        }
        for (int64_t j = 0; j < panel.width; j++) {
            const int64_t column = factor->value_start[s] + j * panel.height;
            const int32_t own = factor->order[panel.first + j];
            for (int64_t k = matrix->start[own], end = matrix->start[own + 1]; k < end; k++) {
                const int32_t row = factor->position[matrix->index[k]];
                if (row < panel.first + j) {
                    continue;
                }
                const int64_t target = column + factor->local[row];
                if (factor->target) {
                    factor->target[placed] = target;
                }
                factor->loaded[factor->target ? placed++ : target] = matrix->value[k];
            }
        }
    }
    factor->placed = placed;
}

INLINE void add_rows(Factor *factor, const int32_t supernode, const int32_t begin,
                     const int32_t end) {
    int32_t *rows = factor->rows + factor->row_start[supernode], *filled = factor->progress;
    rows[filled[supernode]++] = begin;
    for (int32_t row = begin + 1; row < end; row++) {
        rows[filled[supernode]++] = row;
    }
}

void find_structure(const Saddle *matrix, Factor *factor) {
    int32_t *visited = factor->local;
    memset(factor->progress, 0, factor->supernodes * sizeof *factor->progress);
    for (int32_t i = 0, end; i < factor->size; i = end) {
        const int32_t row = factor->order[i];
        end = end_of_twins(matrix, factor, i);
        for (int32_t s = factor->owner[i]; s <= factor->owner[end - 1]; s++) {
            visited[s] = i;
            add_rows(factor, s, max_int(i, factor->first[s]), end);
        }
        for (int64_t k = matrix->start[row]; k < matrix->start[row + 1]; k++) {
            const int32_t j = factor->position[matrix->index[k]];
            if (j > i) {
                continue;
            }
            for (int32_t s = factor->owner[j]; visited[s] != i;
                 s = factor->owner[factor->parent[factor->first[s + 1] - 1]]) {
                visited[s] = i;
                add_rows(factor, s, i, end);
            }
        }
    }
    find_targets(matrix, factor);
    find_pairs(factor);
}
