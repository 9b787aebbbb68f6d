/* Newton directions. Slacks and duals are eliminated, which leaves the reduced KKT system
 *
 *     [H + B + ρ     Aᵀ      ] [dx]
 *     [A          -(1/B + δ) ] [dy]  =  right,
 *
 * where the barrier B sums d / s over the two sides. `target` is the wanted change in each s d,
 * and a multiplier then changes by B dv + pull. ρ and δ make this a step of the proximal method of
 * multipliers from the current point, so they leave the solution where it is.
 */
#include "iterate.h"

/* An equation is solved when its error is this share of what the iterate still has. */
static const double INEXACTNESS = 0.02, ROUNDING = 1e-14;
/* Gondzio's corrector moves each product s d into this range around the centre. */
static const double LEAST_PRODUCT = 0.1, MOST_PRODUCT = 10;

#define FOR_SIDES_IN_USE(k)                                                                        \
    for (int64_t k = 0; k < 2 * iterate->stride; k += LANES)                                       \
        if (!is_idle(iterate, k))

void set_diagonal(Iterate *iterate, const double primal_regularisation,
                  const double dual_regularisation) {
    const Saddle *matrix = iterate->matrix;
    const double *restrict barrier = iterate->barrier, *restrict pinned = iterate->pinned;
    double *restrict diagonal = iterate->diagonal;
    for (int64_t i = 0; i < matrix->variables; i++) {
        const double strength = primal_regularisation + pinned[i] * RIGID;
        diagonal[i] = barrier[i] + strength * neutral_barrier(iterate, i);
    }
    for (int64_t i = matrix->variables; i < matrix->size; i++) {
        const double neutral = neutral_barrier(iterate, i);
        diagonal[i] =
            (pinned[i] - 1) / (barrier[i] + neutral / RIGID) - dual_regularisation / neutral;
    }
}

/* An error in equation i adds to its residual, and times point[i] to the gap. */
static void set_precision(Iterate *iterate, const int64_t begin, const int64_t end,
                          const bool variables) {
    const double error = variables ? iterate->dual_error : iterate->slack_error;
    const double noise = 1e-3 * (variables ? iterate->dual_scale : iterate->primal_scale);
    const double level = smaller(iterate->gap_error, 1);
    const double share = iterate->gap / sqrt(iterate->matrix->size);
    for (int64_t i = begin; i < end; i += LANES) {
        const realv extent = vload_some(iterate->extent + i, end - i, 1);
        const realv size = vabs(vload_some(iterate->point + i, end - i, 1));
        const realv unit = vload_some(iterate->unit + i, end - i, 1);
        const realv rounding = ROUNDING * (extent + (variables ? noise / unit : noise * unit));
        const realv harmless = vmax(error * extent, vmin(share / size, level * extent));
        vstore_some(iterate->precision + i, end - i, 1 / (INEXACTNESS * harmless + rounding));
    }
}

void pose_newton(Iterate *iterate, const double primal_regularisation,
                 const double dual_regularisation) {
    for (int64_t i = 0; i < iterate->stride; i += LANES) {
        realv barrier = {0};
        for (int64_t k = i; k < 2 * iterate->stride; k += iterate->stride) {
            if (!is_idle(iterate, k)) {
                barrier += vload(iterate->dual + k) / vload(iterate->slack + k);
            }
        }
        vstore(iterate->barrier + i, barrier);
    }
    set_diagonal(iterate, primal_regularisation, dual_regularisation);
    const Saddle *matrix = iterate->matrix;
    set_precision(iterate, 0, matrix->variables, true);
    set_precision(iterate, matrix->variables, matrix->size, false);
}

INLINE maskv is_variable(const Iterate *iterate, const int64_t i) {
    return vlane_numbers() + i < iterate->matrix->variables;
}

static void set_right(const Iterate *iterate, Direction *direction) {
    for (int64_t i = 0; i < iterate->stride; i += LANES) {
        realv pull = {0};
        for (int64_t side = 0, k = i; side < 2; side++, k += iterate->stride) {
            if (is_idle(iterate, k)) {
                continue;
            }
            const realv wanted = vload(direction->target + k) -
                                 vload(iterate->dual + k) * vload(iterate->slack_residual + k);
            pull += (side ? wanted : -wanted) / vload(iterate->slack + k);
        }
        const realv barrier = vload(iterate->barrier + i);
        const realv divisor = vselect(is_variable(iterate, i) | (barrier == 0), vsplat(1), barrier);
        vstore(direction->pull + i, pull);
        vstore(direction->right + i, -vload(iterate->residual + i) - pull / divisor);
    }
}

void aim_predictor(const Iterate *iterate, Direction *direction) {
    FOR_SIDES_IN_USE(k) {
        vstore(direction->target + k, -vload(iterate->slack + k) * vload(iterate->dual + k));
    }
    set_right(iterate, direction);
}

void aim_corrector(const Iterate *iterate, const Direction *predictor, const double centre,
                   Direction *direction) {
    /* After a short predictor the second-order term is far off, and would mislead. */
    const double reach = smaller(predictor->primal_length, predictor->dual_length);
    const double trust = smaller(1, 10 * reach);
    FOR_SIDES_IN_USE(k) {
        const realv second = vload(predictor->slack_step + k) * vload(predictor->dual_step + k);
        vstore(direction->target + k, vload(predictor->target + k) +
                                          centre * vload(iterate->bounded + k) - trust * second);
    }
    set_right(iterate, direction);
}

INLINE realv product_after(const Iterate *iterate, const Direction *direction, const int64_t k,
                           const double primal, const double dual) {
    return (vload(iterate->slack + k) + primal * vload(direction->slack_step + k)) *
           (vload(iterate->dual + k) + dual * vload(direction->dual_step + k));
}

void aim_centring(const Iterate *iterate, const Direction *base, const double centre,
                  const double primal, const double dual, Direction *direction) {
    const realv least = vsplat(LEAST_PRODUCT * centre), most = vsplat(MOST_PRODUCT * centre);
    FOR_SIDES_IN_USE(k) {
        const realv product = product_after(iterate, base, k, primal, dual);
        const realv change = vmax(vmin(vmax(product, least), most) - product, -most);
        vstore(direction->target + k,
               vload(base->target + k) + change * vload(iterate->bounded + k));
    }
    set_right(iterate, direction);
}

void complete(const Iterate *iterate, Direction *direction) {
    realv primal_rate = vsplat(1 / RIGID), dual_rate = primal_rate;
    for (int64_t i = 0; i < iterate->stride; i += LANES) {
        const realv step = vload(direction->step + i), barrier = vload(iterate->barrier + i);
        const realv row_move = (step - vload(direction->pull + i)) / barrier;
        const realv move = vselect(is_variable(iterate, i) | (barrier == 0), step, row_move);
        for (int64_t side = 0, k = i; side < 2; side++, k += iterate->stride) {
            if (is_idle(iterate, k)) {
                continue;
            }
            const realv bounded = vload(iterate->bounded + k), dual = vload(iterate->dual + k);
            const realv inverse = 1 / vload(iterate->slack + k);
            const realv slack_step =
                bounded * (side ? -move : move) + vload(iterate->slack_residual + k);
            const realv dual_step = (vload(direction->target + k) - dual * slack_step) * inverse;
            vstore(direction->slack_step + k, slack_step);
            vstore(direction->dual_step + k, dual_step);
            primal_rate = vmax(-slack_step * inverse, primal_rate);
            dual_rate = vmax(-dual_step / (dual + (1 - bounded)), dual_rate);
        }
    }
    direction->primal_length = 1 / vlargest(primal_rate);
    direction->dual_length = 1 / vlargest(dual_rate);
}

double complementarity_after(const Iterate *iterate, const Direction *direction,
                             const double primal, const double dual) {
    realv total = {0};
    FOR_SIDES_IN_USE(k) {
        total += product_after(iterate, direction, k, primal, dual);
    }
    return vsum(total);
}

double newton_residual(Iterate *iterate, const double *right, const double *step,
                       double *residual) {
    realv largest = {0}, total = {0};
    saddle_product(iterate->matrix, step, residual);
    for (int64_t i = 0; i < iterate->stride; i += LANES) {
        const realv given = right ? vload(right + i) : vsplat(0);
        realv precision = vload(iterate->precision + i);
        if (right) {
            precision /= vmax(vsplat(1), ROUNDING * precision * vabs(given));
            vstore(iterate->precision + i, precision);
        }
        const realv error = precision * (given - vload(iterate->diagonal + i) * vload(step + i) -
                                         vload(residual + i) - vload(iterate->curvature + i));
        vstore(residual + i, error);
        largest = vmax(largest, vabs(error));
        total += error;
    }
    return isnan(vsum(total)) ? INFINITY : vlargest(largest);
}

/* What a full step leaves of some equations' errors, and of their part of the gap, for each unit
 * of regularisation. */
static Damping damping(const Iterate *iterate, const double *step, const int64_t begin,
                       const int64_t end, const bool variables) {
    realv error = {0}, gap = {0};
    for (int64_t i = begin; i < end; i += LANES) {
        const realv unit = vload_some(iterate->unit + i, end - i, 1);
        const realv neutral = iterate->balance / (unit * unit);
        const realv left = vload_some(step + i, end - i, 0) * (variables ? neutral : 1 / neutral);
        error = vmax(vabs(left) / vload_some(iterate->extent + i, end - i, 1), error);
        gap += left * vload_some(iterate->point + i, end - i, 0);
    }
    return (Damping){vlargest(error), fabs(vsum(gap))};
}

void advance(Iterate *iterate, const Direction *direction, const double primal, const double dual) {
    const int64_t variables = iterate->matrix->variables, size = iterate->matrix->size;
    for (int64_t i = 0; i < variables; i++) {
        iterate->point[i] += primal * (1 - iterate->pinned[i]) * direction->step[i];
    }
    add_multiple(size - variables, dual, direction->step + variables, iterate->point + variables);
    FOR_SIDES_IN_USE(k) {
        vstore(iterate->slack + k,
               vload(iterate->slack + k) + primal * vload(direction->slack_step + k));
        vstore(iterate->dual + k,
               vload(iterate->dual + k) + dual * vload(direction->dual_step + k));
    }
    iterate->dual_damping = damping(iterate, direction->step, 0, variables, true);
    iterate->primal_damping = damping(iterate, direction->step, variables, size, false);
}
