/* Parallel sum-product on binary nodes joined by positive pairwise tables, as in an Ising model.
 *
 * A message is then one number, its odds, and a cavity is a node's odds over one message. So edges
 * are independent, and fill the lanes of a vector.
 */
#include "algebra.h"

/* With table entries within 1e-20..1e20, odds this high act as certainty. */
static const double CERTAIN = 1e200;

/* `table` is indexed by the sender's state, then the receiver's. */
INLINE realv send(const realv table[4], const realv sender, const realv back, const realv old,
                  const double damping, realv *change) {
    const realv odds = vmin(sender, vsplat(CERTAIN));
    const realv new = (table[1] * back + table[3] * odds) / (table[0] * back + table[2] * odds);
    *change = vmax(*change, vabs(new - old) / ((1 + new) * (1 + old)));
    if (damping == 0) {
        return new;
    }
    const realv kept = damping * (1 + new);
    const realv taken = (1 - damping) * (1 + old);
    return (kept * old + taken * new) / (kept + taken);
}

INLINE void renew(const Odds *odds, const int64_t at, const int64_t some, const double *beliefs,
                  const double damping, realv *change) {
    const int64_t *ends = odds->ends + 2 * at;
    double *to_first = odds->messages + at;
    double *to_second = to_first + odds->edges;
    realv table[4];
    for (int i = 0; i < 4; i++) {
        table[i] = odds->shared ? vsplat(odds->tables[i])
                                : vload_some(odds->tables + i * odds->edges + at, some, 1);
    }
    realv first = {0};
    realv second = {0};
    for (int64_t lane = 0; lane < some; lane++) {
        first[lane] = beliefs[ends[2 * lane]];
        second[lane] = beliefs[ends[2 * lane + 1]];
    }
    const realv transposed[4] = {table[0], table[2], table[1], table[3]};
    const realv old_first = vload_some(to_first, some, 1);
    const realv old_second = vload_some(to_second, some, 1);
    realv step = {0};
    vstore_some(to_first, some, send(transposed, second, old_second, old_first, damping, &step));
    vstore_some(to_second, some, send(table, first, old_first, old_second, damping, &step));
    *change = vmax(*change, vselect(vlane_numbers() < some, step, vsplat(0)));
}

/* `updated` arrives as the priors' odds, and leaves as the new beliefs'. */
int odds_sweep(const Odds *odds, const double *beliefs, double *updated, const double damping,
               double *change) {
    feclearexcept(RANGE_FLAGS);
    realv changes = {0};
    for (int64_t from = 0; from < odds->edges; from += 256) {
        const int64_t to = min_int(from + 256, odds->edges);
        int64_t at = from;
        for (; at + LANES <= to; at += LANES) {
            renew(odds, at, LANES, beliefs, damping, &changes);
        }
        if (at < to) {
            renew(odds, at, to - at, beliefs, damping, &changes);
        }
        for (at = from; at < to; at++) {
            updated[odds->ends[2 * at]] *= odds->messages[at];
            updated[odds->ends[2 * at + 1]] *= odds->messages[odds->edges + at];
        }
    }
    *change = vlargest(changes);
    return out_of_range(0) ? OUT_OF_RANGE : FINISHED;
}

INLINE void store_odds(const double odds, double *pair) {
    pair[0] = 1 / (1 + odds);
    pair[1] = odds == INFINITY ? 1 : odds * pair[0];
}

/* Leaves a field as its own sweeps would have. `places` has the cavity of each end. */
void odds_to_field(const Odds *odds, const double *beliefs, const int64_t *places, double *messages,
                   double *cavities) {
    for (int64_t end = 0; end < 2 * odds->edges; end++) {
        const double message = odds->messages[end % 2 * odds->edges + end / 2];
        store_odds(message, messages + places[end]);
        store_odds(beliefs[odds->ends[end]] / message, cavities + places[end]);
    }
}
