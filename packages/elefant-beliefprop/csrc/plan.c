/* Compiles an elimination order into the slots of a binary join tree; plan.py has their layout.
 *
 * A node's rank is its place in the order. Axes are sorted by rank, so a table belongs to the
 * bucket of its first axis.
 */
#include "native.h"

/* In a bucket with more tables than this, they are multiplied as they come. */
enum { SEARCHED = 24 };

typedef struct {
    Plan *plan;
    int64_t capacity, used;
    int64_t *bucket, *next;
} Builder;

static void file_slot(Builder *b, const int64_t slot) {
    const Slot *s = b->plan->slots + slot;
    const int64_t rank = s->axes ? b->plan->axes[s->first_axis].rank : b->plan->nodes;
    b->next[slot] = b->bucket[rank];
    b->bucket[rank] = slot;
}

static void add_leaf(Builder *b, const int64_t *nodes, const int64_t count, const int64_t *ranks,
                     const int64_t offset) {
    Plan *plan = b->plan;
    Axis *axes = plan->axes + b->used;
    int64_t size = 1;
    for (int64_t done = 0; done < count; done++) {
        const Axis axis = {ranks[nodes[count - 1 - done]], size};
        int64_t at = done;
        for (; at > 0 && axes[at - 1].rank > axis.rank; at--) {
            axes[at] = axes[at - 1];
        }
        axes[at] = axis;
        size *= plan->lengths[axis.rank];
    }
    plan->slots[plan->slot_count++] = (Slot){-1, -1, offset, size, b->used, count};
    b->used += count;
}

/* Writes the axes of a product, without the rank `dropped`, after those in use. */
static Slot product(const Builder *b, const int64_t left, const int64_t right,
                    const int64_t dropped) {
    const Plan *plan = b->plan;
    const Axis *x = plan->axes + plan->slots[left].first_axis;
    const Axis *y = plan->axes + plan->slots[right].first_axis;
    const Axis *x_end = x + plan->slots[left].axes;
    const Axis *y_end = y + plan->slots[right].axes;
    Axis *axes = plan->axes + b->used;
    Slot slot = {left, right, plan->memory, 1, b->used, 0};
    while (x < x_end || y < y_end) {
        const int64_t rank =
            min_int(x < x_end ? x->rank : INT64_MAX, y < y_end ? y->rank : INT64_MAX);
        x += x < x_end && x->rank == rank;
        y += y < y_end && y->rank == rank;
        if (rank != dropped) {
            axes[slot.axes++].rank = rank;
        }
    }
    for (int64_t i = slot.axes - 1; i >= 0; i--) {
        axes[i].stride = slot.size;
        slot.size *= plan->lengths[axes[i].rank];
    }
    return slot;
}

static int64_t add_slot(Plan *plan, Slot slot) {
    slot.offset = plan->memory;
    plan->memory += slot.size;
    plan->slots[plan->slot_count] = slot;
    return plan->slot_count++;
}

/* Moves the two tables with the smallest product to the front. */
static void bring_cheapest(const Builder *b, int64_t *items, const int64_t count) {
    int64_t best = INT64_MAX;
    int64_t pair[2] = {0, 1};
    for (int64_t i = 0; i < count; i++) {
        for (int64_t j = i + 1; j < count; j++) {
            const int64_t size = product(b, items[i], items[j], -1).size;
            if (size < best) {
                best = size;
                pair[0] = i;
                pair[1] = j;
            }
        }
    }
    for (int side = 0; side < 2; side++) {
        const int64_t moved = items[side];
        items[side] = items[pair[side]];
        items[pair[side]] = moved;
    }
}

/* Multiplies a bucket's tables in pairs, and sums its node out of the last product. */
static bool empty_bucket(Builder *b, const int64_t rank, int64_t *items) {
    Plan *plan = b->plan;
    int64_t count = 0;
    for (int64_t slot = b->bucket[rank]; slot >= 0; slot = b->next[slot]) {
        items[count++] = slot;
    }
    while (count < 2) {
        items[count++] = plan->factors + plan->nodes;
    }
    for (; count > 1; count--, items++) {
        if (b->used + WIDEST > b->capacity) {
            return false;
        }
        if (count > 2 && count <= SEARCHED) {
            bring_cheapest(b, items, count);
        }
        const Slot slot = product(b, items[0], items[1], count == 2 ? rank : -1);
        b->used += slot.axes;
        items[1] = add_slot(plan, slot);
    }
    /* The last bucket holds scalars: it eliminates no node, and its product goes nowhere. */
    if (rank < plan->nodes) {
        plan->eliminated_by[rank] = items[0];
        file_slot(b, items[0]);
    }
    return true;
}

static void add_outward_slots(Plan *plan) {
    const int64_t unit = plan->factors + plan->nodes;
    const int64_t inward = plan->inward = plan->slot_count;
    Slot *outward = plan->slots + 2 * inward - 1;
    for (int64_t s = inward - 1; s >= 0; s--) {
        Slot slot = plan->slots[s];
        slot.left = slot.right = unit;
        add_slot(plan, slot);
    }
    for (int64_t s = unit + 1; s < inward; s++) {
        const int64_t children[2] = {plan->slots[s].left, plan->slots[s].right};
        for (int side = 0; side < 2; side++) {
            outward[-children[side]].left = 2 * inward - 1 - s;
            outward[-children[side]].right = children[1 - side];
        }
    }
    for (int64_t s = 0; s < unit; s++) {
        Slot belief = plan->slots[s];
        belief.left = s;
        belief.right = 2 * inward - 1 - s;
        add_slot(plan, belief);
    }
}

/* The order must have passed `eliminate`. With m = 2 factors + 3 nodes + 2, there is room for 3 m
 * slots, `scratch` has 4 m items, and the `capacity` of the axes covers the leaves. False if it
 * does not cover the rest. */
bool make_plan(const Graph *graph, const int64_t values, const int64_t capacity, int64_t *scratch,
               Plan *plan) {
    const int64_t n = plan->nodes = graph->nodes;
    const int64_t most = 2 * graph->factors + 3 * n + 2;
    int64_t *ranks = scratch + 2 * most;
    Builder b = {plan, capacity, 0, scratch, scratch + most};
    plan->factors = graph->factors;
    plan->slot_count = 0;
    b.bucket[n] = -1;
    for (int64_t rank = 0; rank < n; rank++) {
        ranks[plan->order[rank]] = rank;
        plan->lengths[rank] = graph->sizes[plan->order[rank]];
        b.bucket[rank] = -1;
    }
    for (int64_t f = 0; f < graph->factors; f++) {
        const int64_t *at = graph->scope_starts + f;
        add_leaf(&b, graph->scopes + at[0], at[1] - at[0], ranks, graph->table_starts[f]);
        file_slot(&b, f);
    }
    for (int64_t node = 0; node < n; node++) {
        add_leaf(&b, &node, 1, ranks, values + graph->state_starts[node]);
        file_slot(&b, graph->factors + node);
    }
    plan->memory = values + graph->state_starts[n];
    add_leaf(&b, NULL, 0, ranks, plan->memory++);
    for (int64_t rank = 0; rank <= n; rank++) {
        if (!empty_bucket(&b, rank, scratch + 3 * most)) {
            return false;
        }
    }
    add_outward_slots(plan);
    return true;
}
