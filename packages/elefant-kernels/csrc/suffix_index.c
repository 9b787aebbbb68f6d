/* String kernel expansions by matching statistics on an enhanced suffix array (Teo & Vishwanathan,
 * "Fast and space efficient string kernels using suffix arrays", ICML 2006).
 *
 * The suffix tree is held as a binary tree. Node k is the split between suffixes k - 1 and k, at
 * the depth common[k]; a branching of many ways is a balanced group of splits of one depth. Each
 * node's value is the expansion of the substring that leads to it, over its prefixes only.
 * A leaf, suffix k, is written ~k.
 */
#include "native.h"

/* One array holds both children, as a suffix borders only one split whose child is not a leaf. */
static int32_t left_child(const SuffixIndex *index, const int32_t node) {
    const int32_t child = index->children[node - 1];
    return child >= 0 && child < node ? child : ~(node - 1);
}

static int32_t right_child(const SuffixIndex *index, const int32_t node) {
    const int32_t child = index->children[node];
    return child > node ? child : ~node;
}

static double total_weight(const Weighting *weighting, const int64_t length) {
    return weighting->weights[min_int(length, weighting->longest)];
}

static const double *alpha_of(const Weighting *weighting, const int32_t position) {
    int64_t string = 0;
    for (int64_t span = weighting->strings; span > 1; span -= span / 2) {
        string += weighting->starts[string + span / 2] <= position ? span / 2 : 0;
    }
    return weighting->alpha + string * weighting->outputs;
}

/* Joins subtrees[first..last] by the splits between them, and gives each split its total alpha. */
static int32_t join(const SuffixIndex *index, const Weighting *weighting, const int32_t *splits,
                    const int32_t *subtrees, const int32_t first, const int32_t last) {
    if (first == last) {
        return subtrees[first];
    }
    const int32_t middle = first + (last - first) / 2;
    const int32_t node = splits[middle];
    const int32_t sides[] = {join(index, weighting, splits, subtrees, first, middle),
                             join(index, weighting, splits, subtrees, middle + 1, last)};
    double *mass = weighting->values + node * weighting->outputs;
    for (int side = 0; side < 2; side++) {
        const int32_t child = sides[side];
        const double *part = child < 0 ? alpha_of(weighting, index->suffixes[~child])
                                       : weighting->values + child * weighting->outputs;
        for (int64_t output = 0; output < weighting->outputs; output++) {
            mass[output] = side == 0 ? part[output] : mass[output] + part[output];
        }
        if (child >= 0) {
            index->children[node - 1 + side] = child;
        }
    }
    return node;
}

/* subtrees[i] lies before splits[i]; the depths of the open splits never fall. */
static int32_t build_tree(const SuffixIndex *index, const Weighting *weighting, int32_t *splits,
                          int32_t *subtrees) {
    memset(index->children, -1, sizeof(int32_t) * index->length);
    int32_t open = 0;
    for (int32_t next = 1; next <= index->length; next++) {
        subtrees[open] = ~(next - 1);
        const int32_t depth = next < index->length ? index->common[next] : -1;
        while (open > 0 && index->common[splits[open - 1]] > depth) {
            int32_t first = open - 1;
            while (first > 0 &&
                   index->common[splits[first - 1]] == index->common[splits[open - 1]]) {
                first--;
            }
            subtrees[first] = join(index, weighting, splits, subtrees, first, open);
            open = first;
        }
        splits[open++] = next;
    }
    return subtrees[0];
}

/* Walks down the tree, turning each node's total alpha into its value, and finding its link: the
 * node of its substring less the first symbol, which is on the path to the next suffix's leaf. */
static void descend_tree(const SuffixIndex *index, const Weighting *weighting, int32_t *pending,
                         const int32_t *ranks, int32_t *path) {
    const int64_t outputs = weighting->outputs;
    memset(weighting->values + index->root * outputs, 0, sizeof(double) * outputs);
    path[0] = index->root;
    pending[0] = index->root;
    pending[1] = 0;
    for (int64_t waiting = 1; waiting > 0;) {
        waiting--;
        const int32_t node = pending[2 * waiting];
        const int32_t depth = index->common[node];
        if (depth > pending[2 * waiting + 1]) {
            path[depth] = node;
        }
        const int32_t sides[] = {left_child(index, node), right_child(index, node)};
        for (int side = 0; side < 2; side++) {
            const int32_t child = sides[side];
            if (child < 0) {
                const int32_t at = index->suffixes[~child];
                const int32_t longer = at > 0 ? ranks[at - 1] : 0;
                if (index->common[longer] > 0) {
                    index->links[longer] = path[index->common[longer] - 1];
                }
                continue;
            }
            const double gain =
                total_weight(weighting, index->common[child]) - total_weight(weighting, depth);
            double *value = weighting->values + child * outputs;
            for (int64_t output = 0; output < outputs; output++) {
                value[output] = weighting->values[node * outputs + output] + gain * value[output];
            }
            pending[2 * waiting] = child;
            pending[2 * waiting++ + 1] = depth;
        }
    }
}

void build_index(SuffixIndex *index, const Weighting *weighting, int32_t *workspace) {
    const int64_t length = index->length;
    index->root = build_tree(index, weighting, workspace, workspace + length);
    int32_t *ranks = workspace + 2 * length;
    for (int32_t rank = 0; rank < length; rank++) {
        ranks[index->suffixes[rank]] = rank;
    }
    /* A suffix that starts a string is preceded by a separator, which has no common prefix. */
    descend_tree(index, weighting, workspace, ranks, workspace + 3 * length);
}

/* The child of a branching whose edge starts with `symbol`, if any does. */
static int32_t child_towards(const SuffixIndex *index, int32_t node, const int32_t symbol) {
    const int32_t depth = index->common[node];
    while (node >= 0 && index->common[node] == depth) {
        const bool left = symbol < index->text[index->suffixes[node] + depth];
        node = left ? left_child(index, node) : right_child(index, node);
    }
    return node;
}

/* A match of `length` symbols, which ends at `node` or on its edge to `child`. */
typedef struct {
    int32_t node;
    int32_t child;
    int64_t length;
} Match;

/* Extends a match of the start of `query`, of which `length` symbols are known to occur. */
static Match extend(const SuffixIndex *index, Match match, const int32_t *query,
                    const int64_t most) {
    while (index->common[match.node] < most) {
        match.child = child_towards(index, match.node, query[index->common[match.node]]);
        const bool leaf = match.child < 0;
        const int32_t *label = index->text + index->suffixes[leaf ? ~match.child : match.child];
        /* A leaf's label ends in a separator, which no query holds. */
        const int64_t end = leaf ? most : min_int(index->common[match.child], most);
        while (match.length < end && label[match.length] == query[match.length]) {
            match.length++;
        }
        if (leaf || match.length < index->common[match.child]) {
            break;
        }
        match.node = match.child;
    }
    return match;
}

static void add_value(const SuffixIndex *index, const Weighting *weighting, const Match match,
                      double *restrict out) {
    const int64_t outputs = weighting->outputs;
    const double *value = weighting->values + match.node * outputs;
    const double reached = total_weight(weighting, index->common[match.node]);
    const double gain = total_weight(weighting, match.length) - reached;
    double own_share = 1;
    double share = 0;
    const double *beyond = value;
    if (gain > 0 && match.child < 0) {
        beyond = alpha_of(weighting, index->suffixes[~match.child]);
        share = gain;
    } else if (gain > 0) {
        /* Along an edge the value is linear in the total weight. */
        beyond = weighting->values + match.child * outputs;
        share = gain / (total_weight(weighting, index->common[match.child]) - reached);
        own_share = 1 - share;
    }
    for (int64_t output = 0; output < outputs; output++) {
        out[output] += own_share * value[output] + share * beyond[output];
    }
}

void match_strings(const SuffixIndex *index, const Weighting *weighting, const int32_t *symbols,
                   const int64_t *starts, const int64_t *lengths, const int64_t count,
                   double *out) {
    for (int64_t string = 0; string < count; string++) {
        Match match = {index->root, index->root, 0};
        for (int64_t at = 0; at < lengths[string]; at++) {
            const int64_t most = min_int(lengths[string] - at, weighting->longest);
            match = extend(index, match, symbols + starts[string] + at, most);
            add_value(index, weighting, match, out + string * weighting->outputs);
            match.node = index->common[match.node] > 0 ? index->links[match.node] : index->root;
            match.length -= match.length > 0;
        }
    }
}
