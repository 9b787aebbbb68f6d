/* Proofs that a problem has no solution.
 *
 * A proof is exact if each sum that must vanish does so to the rounding of its own terms. No choice
 * of units changes that, so a tiny entry is never taken for 0. One that leaks little beside its
 * largest entry is only close, as a problem whose solution is merely huge has those too.
 */
#include "method.h"

/* What a close proof may leak, as a share of its own size and of its margin. */
static const double CLOSE = 1e-8, REACH = 1e-4;
/* What an exact one may, as a share of the terms of each sum. */
static const double EXACT = 1e-14;
/* Its margin must be this share of the terms that make it up, so that rounding cannot explain it.
 */
static const double SIGNIFICANCE = 1e-10;
/* The square root of the share of its terms that rounding leaves in dᵀHd. */
static const double FLAT = 3e-8;

typedef struct {
    double margin, terms; /* by how much it holds, and the magnitudes that went into that */
    double size, leak;    /* in units: its largest entry, and what would be 0 in exact arithmetic */
    bool inexact;
} Evidence;

INLINE void add_leak(Evidence *evidence, const double leak, const Sum sum, const double scale) {
    evidence->leak += fabs(leak) * scale;
    evidence->inexact |= !(fabs(leak) <= EXACT * sum.magnitude);
}

static bool is_significant(const Evidence evidence, const double scale) {
    return evidence.margin > SIGNIFICANCE * (evidence.terms + smaller(scale, 1) * evidence.size);
}

/* The proof holds for data changed by leak / size, or up to margin / leak times their scale. */
static Proof grade(const Evidence evidence, const double scale) {
    const double change = evidence.leak / evidence.size;
    const double reach = evidence.leak / (evidence.margin / scale), leak = sqrt(change * reach);
    if (!is_significant(evidence, scale)) {
        return NO_PROOF;
    }
    const bool close = change <= CLOSE && reach <= REACH && leak <= CLOSE;
    return !evidence.inexact ? EXACT_PROOF : close ? CLOSE_PROOF : NO_PROOF;
}

static void normalise(const int64_t count, const double *vector, double *proof) {
    double largest = 0;
    for (int64_t i = 0; i < count; i++) {
        largest = larger(largest, fabs(vector[i]));
    }
    for (int64_t i = 0; i < count; i++) {
        proof[i] = vector[i] / largest;
    }
}

INLINE double bound_towards(const Iterate *problem, const int64_t i, const double push) {
    return push > 0 ? problem->upper[i] : problem->lower[i];
}

/* Seeks y such that yᵀAx is lower for all Ax within the row bounds than for any x within its own.
 */
static Proof prove_infeasible(Method *method, const Iterate *problem, const double *candidate,
                              double *proof) {
    const Saddle *matrix = problem->matrix;
    const int64_t variables = matrix->variables;
    double *multiplier = method->moves;
    for (int64_t i = variables; i < matrix->size; i++) {
        const double push = candidate[i - variables];
        multiplier[i] = isfinite(bound_towards(problem, i, push)) ? push : 0;
    }
    Evidence evidence = {0};
    for (int64_t i = 0; i < matrix->size; i++) {
        Sum sum = {0, 0};
        if (i < variables) {
            sum = sum_entries(matrix, matrix->split[i], matrix->start[i + 1], multiplier);
            multiplier[i] = -sum.total;
        }
        const double bound = bound_towards(problem, i, multiplier[i]);
        if (isfinite(bound)) {
            evidence.margin -= multiplier[i] * bound;
            evidence.terms += fabs(multiplier[i] * bound);
        } else {
            add_leak(&evidence, multiplier[i], sum, problem->unit[i]);
        }
        evidence.size = larger(evidence.size, fabs(multiplier[i]) * problem->unit[i]);
    }
    const Proof found = grade(evidence, problem->primal_scale);
    if (found) {
        normalise(matrix->size - variables, multiplier + variables, proof);
    }
    return found;
}

/* The part of a move that no bound ever stops. */
INLINE double unstopped(const Iterate *iterate, const int64_t i, const double move) {
    return isfinite(bound_towards(iterate, i, move)) ? 0 : move;
}

/* Against each variable's own curvature, a small H is not mistaken for none. */
static Proof grade_flatness(Method *method, const double *ray, const double size) {
    const Iterate *iterate = &method->iterate;
    const Saddle *matrix = iterate->matrix;
    double curvature = 0, terms = 0, steepest = 0;
    apply_hessian(method, ray);
    for (int64_t i = 0; i < matrix->variables; i++) {
        const double root = sqrt(fabs(matrix->diagonal[i]));
        const Sum own = sum_entries(matrix, matrix->start[i], matrix->split[i], ray);
        curvature += ray[i] * (own.total + iterate->curvature[i]);
        terms += root * fabs(ray[i]);
        steepest = larger(steepest, root * iterate->unit[i]);
    }
    const double rounding = FLAT * terms + CLOSE / 10 * steepest * size;
    const double root = sqrt(fabs(curvature));
    return root <= FLAT * terms ? EXACT_PROOF : root <= rounding ? CLOSE_PROOF : NO_PROOF;
}

/* Seeks a direction d with cᵀd < 0 and Hd = 0, which no bound stops. */
static Proof prove_unbounded(Method *method, const double *candidate, double *proof) {
    const Iterate *iterate = &method->iterate;
    const Saddle *matrix = iterate->matrix;
    double *ray = method->moves;
    Evidence evidence = {0};
    for (int64_t i = 0; i < matrix->variables; i++) {
        ray[i] = unstopped(iterate, i, candidate[i]);
        evidence.margin -= iterate->cost[i] * ray[i];
        evidence.terms += fabs(iterate->cost[i] * ray[i]);
        evidence.size = larger(evidence.size, fabs(ray[i]) / iterate->unit[i]);
    }
    if (!is_significant(evidence, iterate->dual_scale)) {
        return NO_PROOF;
    }
    for (int64_t i = matrix->variables; i < matrix->size; i++) {
        const Sum move = sum_entries(matrix, matrix->start[i], matrix->start[i + 1], ray);
        const double stopped = move.total - unstopped(iterate, i, move.total);
        add_leak(&evidence, stopped, move, 1 / iterate->unit[i]);
    }
    Proof found = grade(evidence, iterate->dual_scale);
    if (found) {
        found = min_int(found, grade_flatness(method, ray, evidence.size));
    }
    if (found) {
        normalise(matrix->variables, ray, proof);
    }
    return found;
}

Proof prove(Method *method, const Verdict verdict, const double *candidate) {
    const Run *run = method->run;
    const Method *owner = run->original ? run->original->method : method;
    double *proof = run->best + 2 * run->matrix->size;
    return verdict == INFEASIBLE ? prove_infeasible(method, &owner->iterate, candidate, proof)
                                 : prove_unbounded(method, candidate, proof);
}

bool accept_proof(Run *run, const double *candidate) {
    return prove(run->method, run->suspected, candidate) == EXACT_PROOF;
}
