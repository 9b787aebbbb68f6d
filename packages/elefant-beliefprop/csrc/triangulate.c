/* One greedy elimination of a graph's nodes, by a rule whose scores are multiplied by `bias`.
 *
 * Edges are in a hash set and in linked lists, and the scores in a tournament tree, so a pass over
 * a thin graph takes time n log n however large its hubs are.
 */
#include "native.h"
#include <math.h>

static const double TOO_WIDE = 1e200;

typedef struct {
    const Graph *graph;
    const double *bias;
    int rule;
    int64_t capacity, used, work;
    int64_t *edges, *target, *next, *head, *degree, *winner;
    double *fill, *size, *key;
} Elimination;

static int64_t *edge_cell(Elimination *e, const int64_t a, const int64_t b, int64_t *code) {
    *code = min_int(a, b) * e->graph->nodes + max_int(a, b);
    uint64_t at = ((uint64_t)*code * 0x9E3779B97F4A7C15u) >> 24;
    e->work++;
    for (;; at++) {
        int64_t *cell = e->edges + (at & (e->capacity - 1));
        if (*cell == 0 || *cell == *code) {
            return cell;
        }
    }
}

static bool adjacent(Elimination *e, const int64_t a, const int64_t b) {
    int64_t code;
    return a != b && *edge_cell(e, a, b, &code) != 0;
}

static void append(Elimination *e, const int64_t from, const int64_t to) {
    e->target[e->used] = to;
    e->next[e->used] = e->head[from];
    e->head[from] = e->used++;
    e->degree[from]++;
}

/* False if there is no room. */
static bool connect(Elimination *e, const int64_t a, const int64_t b) {
    int64_t code;
    int64_t *cell = edge_cell(e, a, b, &code);
    if (*cell == 0) {
        if (e->used + 2 > e->capacity) {
            return false;
        }
        *cell = code;
        append(e, a, b);
        append(e, b, a);
    }
    return true;
}

/* For a node of degree below WIDEST. Eliminated nodes are unlinked on the way. */
static int neighbours(Elimination *e, const int64_t node, int64_t *found) {
    int count = 0;
    for (int64_t *link = e->head + node; *link >= 0;) {
        if (e->degree[e->target[*link]] < 0) {
            *link = e->next[*link];
        } else {
            found[count++] = e->target[*link];
            link = e->next + *link;
        }
    }
    return count;
}

static double edge_weight(const Elimination *e, const int64_t a, const int64_t b) {
    return e->rule == WEIGHTED_FILL ? (double)e->graph->sizes[a] * e->graph->sizes[b] : 1;
}

static void replay(Elimination *e, const int64_t at) {
    const int64_t a = e->winner[2 * at];
    const int64_t b = e->winner[2 * at + 1];
    e->winner[at] = e->key[b] < e->key[a] ? b : a;
}

static void rank_node(Elimination *e, const int64_t node) {
    if (e->degree[node] < 0) {
        e->key[node] = INFINITY;
    } else if (e->rule == GIVEN_ORDER) {
        e->key[node] = e->bias[node];
    } else if (e->degree[node] >= WIDEST) {
        e->key[node] = TOO_WIDE;
    } else {
        /* A node that needs no new edge is always safe to take; size breaks ties in fill. */
        const double size = fmin(e->size[node], 1e100);
        const double score = e->rule == CLIQUE_SIZE ? size : e->fill[node] + size / (size + 1e3);
        e->key[node] = e->fill[node] > 0 ? score * e->bias[node] : -1 / size;
    }
    for (int64_t at = (e->graph->nodes + node) / 2; at > 0; at /= 2) {
        replay(e, at);
    }
}

static void score(Elimination *e, const int64_t node) {
    int64_t around[WIDEST];
    const int count = e->degree[node] < WIDEST ? neighbours(e, node, around) : 0;
    e->fill[node] = 0;
    e->size[node] = e->graph->sizes[node];
    for (int i = 0; i < count; i++) {
        e->size[node] *= e->graph->sizes[around[i]];
        for (int j = 0; j < i && e->rule != GIVEN_ORDER; j++) {
            if (!adjacent(e, around[i], around[j])) {
                e->fill[node] += edge_weight(e, around[i], around[j]);
            }
        }
    }
    rank_node(e, node);
}

/* The common neighbours of a new edge's ends no longer need it. */
static void discount(Elimination *e, const int64_t a, const int64_t b) {
    const int64_t small = e->degree[a] < e->degree[b] ? a : b;
    for (int64_t link = e->head[small]; link >= 0; link = e->next[link]) {
        const int64_t node = e->target[link];
        if (e->degree[node] >= 0 && adjacent(e, node, a + b - small)) {
            e->fill[node] -= edge_weight(e, a, b);
            rank_node(e, node);
        }
    }
}

static bool remove_node(Elimination *e, const int64_t node) {
    int64_t around[WIDEST];
    const int count = neighbours(e, node, around);
    e->degree[node] = -1;
    rank_node(e, node);
    for (int i = 0; i < count; i++) {
        e->degree[around[i]]--;
        for (int j = 0; j < i; j++) {
            const int64_t before = e->used;
            if (!connect(e, around[i], around[j])) {
                return false;
            }
            if (e->used > before && e->rule != GIVEN_ORDER) {
                discount(e, around[i], around[j]);
            }
        }
    }
    for (int i = 0; i < count; i++) {
        score(e, around[i]);
    }
    return true;
}

static bool connect_factors(Elimination *e) {
    const Graph *graph = e->graph;
    for (int64_t f = 0; f < graph->factors; f++) {
        for (int64_t i = graph->scope_starts[f]; i < graph->scope_starts[f + 1]; i++) {
            for (int64_t j = graph->scope_starts[f]; j < i; j++) {
                if (!connect(e, graph->scopes[i], graph->scopes[j])) {
                    return false;
                }
            }
        }
    }
    return true;
}

/* Stops early once the cliques have more than `limit` entries. `capacity` is a power of two;
 * `integers` has 3 capacity + 4 n zeros, and `reals` 3 n. False if `capacity` is too small. */
bool eliminate(const Graph *graph, const int rule, const double *bias, const double limit,
               const int64_t capacity, int64_t *integers, double *reals, int64_t *order,
               Cost *cost) {
    const int64_t n = graph->nodes;
    int64_t *per_node = integers + 3 * capacity;
    Elimination e = {.graph = graph,
                     .bias = bias,
                     .rule = rule,
                     .capacity = capacity,
                     .edges = integers,
                     .target = integers + capacity,
                     .next = integers + 2 * capacity,
                     .head = per_node,
                     .degree = per_node + n,
                     .winner = per_node + 2 * n,
                     .fill = reals,
                     .size = reals + n,
                     .key = reals + 2 * n};
    for (int64_t node = 0; node < n; node++) {
        e.head[node] = -1;
        e.winner[n + node] = node;
    }
    if (!connect_factors(&e)) {
        return false;
    }
    for (int64_t node = 0; node < n; node++) {
        score(&e, node);
    }
    *cost = (Cost){0};
    while (cost->eliminated < n) {
        const int64_t node = e.winner[1];
        const double size = e.degree[node] < WIDEST ? e.size[node] : ldexp(1, WIDEST);
        cost->entries += size;
        cost->largest = fmax(cost->largest, size);
        if (cost->entries > limit || e.degree[node] >= WIDEST) {
            break;
        }
        if (!remove_node(&e, node)) {
            return false;
        }
        order[cost->eliminated++] = node;
    }
    cost->work = e.work + 30 * n;
    return true;
}
