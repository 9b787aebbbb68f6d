/* Runs a plan on dense tables. Its one operation multiplies two tables and sums onto a third. */
#include "algebra.h"

enum { BLOCK = 128, LONG_RUN = 6, SLICE_ENTRIES = 1 << 25 };

/* A loop, with its step in the result and in the two operands. */
typedef struct {
    int64_t length, out, a, b;
} Loop;

/* The loops of an operation, fastest first. Neighbours that walk memory alike become one. */
INLINE int find_loops(const Plan *plan, const Slot *slot, Loop *loops) {
    const Slot *tables[3] = {slot, plan->slots + slot->left, plan->slots + slot->right};
    int64_t left[3] = {tables[0]->axes, tables[1]->axes, tables[2]->axes};
    int count = 0;
    while (left[0] | left[1] | left[2]) {
        Axis last[3];
        for (int t = 0; t < 3; t++) {
            last[t] = left[t] ? plan->axes[tables[t]->first_axis + left[t] - 1] : (Axis){-1, 0};
        }
        const int64_t rank = max_int(last[0].rank, max_int(last[1].rank, last[2].rank));
        for (int t = 0; t < 3; t++) {
            left[t] -= last[t].rank == rank;
            last[t].stride *= last[t].rank == rank;
        }
        const Loop loop = {plan->lengths[rank], last[0].stride, last[1].stride, last[2].stride};
        Loop *inner = loops + max_int(count - 1, 0);
        if (count && loop.out == inner->out * inner->length && loop.a == inner->a * inner->length &&
            loop.b == inner->b * inner->length) {
            inner->length *= loop.length;
        } else {
            loops[count++] = loop;
        }
    }
    return count;
}

INLINE void stream(const int algebra, const Loop run, double *restrict out,
                   const double *restrict a, const double *restrict b) {
    for (int64_t i = 0; i < run.length; i++) {
        out[i * run.out] =
            plus(algebra, out[i * run.out], times(algebra, a[i * run.a], b[i * run.b]));
    }
}

INLINE void long_run(const int algebra, const Loop run, double *restrict out,
                     const double *restrict a, const double *restrict b) {
    if (algebra & LOGARITHMIC || run.out > 1 || run.a > 1 || run.b > 1 || !(run.a | run.b)) {
        stream(algebra, run, out, a, b);
        return;
    }
    realv total = {0};
    for (int64_t i = 0; i < run.length; i += LANES) {
        const int64_t some = run.length - i;
        const realv x = run.a ? vload_some(a + i, some, 0) : vsplat(*a);
        const realv y = run.b ? vload_some(b + i, some, 0) : vsplat(*b);
        const realv before = run.out ? vload_some(out + i, some, 0) : total;
        total = algebra ? vmax(before, x * y) : before + x * y;
        if (run.out) {
            vstore_some(out + i, some, total);
        }
    }
    if (!run.out) {
        *out = plus(algebra, *out, algebra ? vlargest(total) : vsum(total));
    }
}

/* Moves the loops that sum inwards, so that a piece of the result is finished while in cache. */
INLINE void sum_first(Loop *loops, int first, const int count) {
    for (int level = first; level < count; level++) {
        const Loop loop = loops[level];
        if (loop.out == 0) {
            memmove(loops + first + 1, loops + first, (level - first) * sizeof loop);
            loops[first++] = loop;
        }
    }
}

/* Short loops cost more than their work, so the offsets of the innermost ones are listed once. */
INLINE int64_t contract(const int algebra, const Plan *plan, const Slot *slot, double *memory) {
    Loop loops[WIDEST + 1];
    const int count = find_loops(plan, slot, loops);
    double *restrict out = memory + slot->offset;
    const double *a = memory + plan->slots[slot->left].offset;
    const double *b = memory + plan->slots[slot->right].offset;
    int first = count && loops[0].length >= LONG_RUN;
    const Loop run = first ? loops[0] : (Loop){1, 0, 0, 0};
    Loop block[BLOCK];
    int64_t size = 1;
    block[0] = (Loop){0};
    for (; first < count && size * loops[first].length <= BLOCK; first++) {
        const Loop step = loops[first];
        for (int64_t i = size; i < size * step.length; i++) {
            const Loop *from = block + i - size;
            block[i] = (Loop){0, from->out + step.out, from->a + step.a, from->b + step.b};
        }
        size *= step.length;
    }
    sum_first(loops, first, count);
    fill(out, slot->size, zero_of(algebra));
    int64_t digits[WIDEST + 1];
    for (int level = first; level < count; level++) {
        digits[level] = 0;
    }
    for (int64_t entries = size * run.length;; entries += size * run.length) {
        for (int64_t i = 0; i < size && run.length == 1; i++) {
            const Loop at = block[i];
            out[at.out] = plus(algebra, out[at.out], times(algebra, a[at.a], b[at.b]));
        }
        for (int64_t i = 0; i < size && run.length > 1; i++) {
            long_run(algebra, run, out + block[i].out, a + block[i].a, b + block[i].b);
        }
        int level = first;
        for (; level < count; level++) {
            const bool wraps = ++digits[level] == loops[level].length;
            const int64_t steps = wraps ? 1 - loops[level].length : 1;
            out += steps * loops[level].out;
            a += steps * loops[level].a;
            b += steps * loops[level].b;
            if (!wraps) {
                break;
            }
            digits[level] = 0;
        }
        if (level == count) {
            return entries;
        }
    }
}

/* Brings a table near 1 if it has drifted far, and returns the logarithm taken out. */
INLINE double rescale(const int algebra, double *values, const int64_t count) {
    double top = zero_of(algebra);
    int64_t i = 0;
    if (count >= 4 * LANES) {
        realv tops = vsplat(top);
        for (; i + LANES <= count; i += LANES) {
            tops = vmax(tops, vload(values + i));
        }
        top = vlargest(tops);
    }
    for (; i < count; i++) {
        top = values[i] > top ? values[i] : top;
    }
    const bool far = algebra & LOGARITHMIC ? isfinite(top) && fabs(top) > 16
                                           : top > 0 && (top < 1e-20 || top > 1e20);
    return far ? logarithm(algebra, normalise(algebra | MAXIMISING, values, count)) : 0;
}

INLINE int run_wanted(const int algebra, const Plan *plan, Workspace *work, const int64_t end) {
    int64_t entries = 0;
    for (int64_t s = plan->factors + plan->nodes + 1; s < end; s++) {
        if (!work->wanted[s] || work->fresh[s]) {
            continue;
        }
        if (entries > SLICE_ENTRIES) {
            return UNFINISHED;
        }
        const Slot *slot = plan->slots + s;
        entries += contract(algebra, plan, slot, work->memory);
        work->scales[s] = work->scales[slot->left] + work->scales[slot->right] +
                          rescale(algebra, work->memory + slot->offset, slot->size);
        work->fresh[s] = true;
    }
    return FINISHED;
}

/* Computes the slots first..end and the total, and only what they need that is not fresh. */
int evaluate(const Plan *plan, Workspace *work, const int64_t first, const int64_t end) {
    const int64_t last = max_int(end, plan->inward);
    memset(work->wanted, 0, last);
    memset(work->wanted + first, 1, end - first);
    work->wanted[plan->inward - 1] = true;
    for (int64_t s = last - 1; s > plan->factors + plan->nodes; s--) {
        if (work->wanted[s] && !work->fresh[s]) {
            work->wanted[plan->slots[s].left] = work->wanted[plan->slots[s].right] = true;
        }
    }
    feclearexcept(RANGE_FLAGS);
    const int status = FOR_ALGEBRA(work->algebra, run_wanted, plan, work, last);
    if (out_of_range(work->algebra)) {
        return OUT_OF_RANGE;
    }
    const double total = work->memory[plan->slots[plan->inward - 1].offset];
    return status == FINISHED && total == zero_of(work->algebra) ? IMPOSSIBLE : status;
}

/* Whatever depends on a leaf that is not fresh must be computed again. */
void invalidate(const Plan *plan, Workspace *work) {
    const int64_t leaves = plan->factors + plan->nodes + 1;
    for (int64_t s = leaves; s < plan->slot_count; s++) {
        work->fresh[s] &= work->fresh[plan->slots[s].left] & work->fresh[plan->slots[s].right];
    }
    memset(work->fresh, 1, leaves);
}

void set_evidence(const Plan *plan, Workspace *work, const double *weights) {
    for (int64_t s = plan->factors; s < plan->factors + plan->nodes; s++) {
        double *leaf = work->memory + plan->slots[s].offset;
        for (int64_t i = 0; i < plan->slots[s].size; i++) {
            work->fresh[s] &= leaf[i] == *weights;
            leaf[i] = *weights++;
        }
    }
    invalidate(plan, work);
}

/* The slots first..end, normalised, one after another. */
void read_beliefs(const Plan *plan, const Workspace *work, const int64_t first, const int64_t end,
                  double *out) {
    for (const Slot *slot = plan->slots + first; slot < plan->slots + end; slot++) {
        memcpy(out, work->memory + slot->offset, slot->size * sizeof *out);
        if (normalise(work->algebra, out, slot->size) == INFINITY) {
            /* A min-product of 0 has no inverse, so the true values are given. */
            for (int64_t i = 0; i < slot->size; i++) {
                out[i] += work->scales[slot - plan->slots];
            }
        }
        out += slot->size;
    }
}

/* The entries of a slot along the axis `rank`, at the states of the later ranks. */
static const double *fibre(const Plan *plan, const Workspace *work, const Slot *slot,
                           const int64_t rank, const int64_t *ranked, int64_t *stride) {
    const Axis *axes = plan->axes + slot->first_axis;
    const double *start = work->memory + slot->offset;
    *stride = 0;
    for (int64_t i = 0; i < slot->axes; i++) {
        if (axes[i].rank == rank) {
            *stride = axes[i].stride;
        } else {
            start += axes[i].stride * ranked[axes[i].rank];
        }
    }
    return start;
}

/* Undoes the elimination `count` times, taking best states or, with `uniform`, drawn ones. */
void trace_back(const Plan *plan, const Workspace *work, const int64_t count, const double *uniform,
                double *scratch, int64_t *ranked, int64_t *states) {
    for (int64_t row = 0; row < count; row++, states += plan->nodes) {
        for (int64_t rank = plan->nodes - 1; rank >= 0; rank--) {
            const Slot *slot = plan->slots + plan->eliminated_by[rank];
            int64_t a_stride, b_stride;
            const double *a = fibre(plan, work, plan->slots + slot->left, rank, ranked, &a_stride);
            const double *b = fibre(plan, work, plan->slots + slot->right, rank, ranked, &b_stride);
            for (int64_t i = 0; i < plan->lengths[rank]; i++) {
                scratch[i] = times(work->algebra, a[i * a_stride], b[i * b_stride]);
            }
            ranked[rank] =
                choose(work->algebra, scratch, plan->lengths[rank], uniform ? uniform++ : NULL);
            states[plan->order[rank]] = ranked[rank];
        }
    }
}

/* The E-step: adds each row's factor beliefs, times its weight, to `counts`, and writes the
 * logarithm of its total. A state of -1 is missing. `scratch` has an item for every state. */
int expected_counts(const Plan *plan, Workspace *work, const int64_t rows, const int64_t *states,
                    const double *weights, double *scratch, double *counts, double *logs) {
    const int algebra = work->algebra;
    const int64_t first = 2 * plan->inward;
    for (int64_t row = 0; row < rows; row++, states += plan->nodes) {
        double *weight = scratch;
        for (int64_t node = 0; node < plan->nodes; node++) {
            for (int64_t i = 0; i < plan->slots[plan->factors + node].size; i++) {
                *weight++ =
                    states[node] < 0 || states[node] == i ? one_of(algebra) : zero_of(algebra);
            }
        }
        set_evidence(plan, work, scratch);
        int status = UNFINISHED;
        while (status == UNFINISHED) {
            status = evaluate(plan, work, first, first + plan->factors);
        }
        if (status == OUT_OF_RANGE) {
            return status;
        }
        const double total = logarithm(algebra, work->memory[plan->slots[plan->inward - 1].offset]);
        logs[row] = total + work->scales[plan->inward - 1];
        double *count = counts;
        for (int64_t s = first; s < first + plan->factors && status == FINISHED; s++) {
            const double *belief = work->memory + plan->slots[s].offset;
            const double sum = total_of(algebra, belief, plan->slots[s].size);
            const double share = weights[row] / sum;
            for (int64_t i = 0; i < plan->slots[s].size; i++) {
                *count++ +=
                    algebra & LOGARITHMIC ? weights[row] * exp(belief[i] - sum) : share * belief[i];
            }
        }
    }
    return FINISHED;
}
