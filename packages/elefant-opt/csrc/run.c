/* The primal-dual loop for min ½xᵀHx + cᵀx with bounds on x and on Ax.
 *
 * It is an infeasible path-following method with proximal regularisation: Friedlander and Orban,
 * "A primal-dual regularized interior-point method for convex quadratic programs" (2012).
 */
#include "method.h"

/* Iterations without progress before a run gives up. */
enum { PATIENCE = 15, POLISHING_PATIENCE = 3 };
/* Python is asked to make the first close proof exact, and then each one after this many. */
enum { SUSPICIONS = 8 };
/* Iterates this many times the data's scale are worth testing as certificates. */
static const double SUSPICIOUS = 1e3;
/* A run is jammed after this many steps this short, if it has outgrown its start by this factor. */
enum { JAMMED = 4, MAX_WIDENINGS = 2 };
static const double SHORT = 0.02, OUTGROWN = 100, WIDTH = 0.3;

static void forget_records(Method *method) {
    for (size_t k = 0; k < sizeof method->records / sizeof *method->records; k++) {
        method->records[k] = INFINITY;
    }
}

static double error_of(const Iterate *iterate) {
    return larger(larger(iterate->primal_error, iterate->dual_error), iterate->gap_error);
}

static void measure_iterate(Method *method) {
    apply_hessian(method, method->iterate.point);
    measure(&method->iterate);
}

/* A start far smaller than the solution leaves steps too short to get there: widen it. */
static void unjam(Method *method) {
    Iterate *iterate = &method->iterate;
    Lengths *reach = &method->reach;
    const double length = smaller(method->lengths.primal, method->lengths.dual);
    method->short_steps = length > 0 && length < SHORT ? method->short_steps + 1 : 0;
    if (method->short_steps >= JAMMED && method->widenings < MAX_WIDENINGS &&
        (iterate->primal_size > OUTGROWN * reach->primal ||
         iterate->dual_size > OUTGROWN * reach->dual)) {
        reach->primal = larger(reach->primal, iterate->primal_size);
        reach->dual = larger(reach->dual, iterate->dual_size);
        start_warm(iterate, reach->primal, reach->dual, WIDTH);
        measure_iterate(method);
        forget_records(method);
        method->short_steps = 0;
        method->widenings++;
    }
}

/* Above 1 while a solved problem has errors that a user would still notice.
 *
 * Users judge rows in their own units, and small objectives relatively. A QP's objective often
 * lacks a constant that would cancel most of it, as in least squares. */
static double shortfall_of(const Method *method) {
    const Iterate *iterate = &method->iterate;
    const double size = fabs(iterate->objective);
    double allowed = larger(100 * size, 0.01);
    for (int64_t i = 0; i < iterate->matrix->variables; i++) {
        if (iterate->matrix->diagonal[i] != 0) {
            allowed = smaller(allowed, larger(1e-3 * size, 50));
            break;
        }
    }
    return larger(iterate->violation / 10, iterate->gap / allowed) / method->run->tol;
}

static Figures figures_of(const Iterate *iterate) {
    return (Figures){iterate->objective, iterate->primal_error, iterate->dual_error,
                     iterate->gap_error};
}

static void keep_as_best(const Method *method) {
    const Iterate *iterate = &method->iterate;
    Run *run = method->run;
    const int64_t size = run->matrix->size, variables = run->matrix->variables;
    for (int64_t i = 0; i < variables; i++) {
        run->best[i] = clamp(iterate->point[i], iterate->lower[i], iterate->upper[i]);
    }
    memcpy(run->best + variables, iterate->point + variables, (size - variables) * sizeof(double));
    memcpy(run->best + size, iterate->multiplier, size * sizeof(double));
    run->error = error_of(iterate);
    run->figures = figures_of(iterate);
}

/* Whether the iterate or its last step, from `offset` on, proves a verdict. */
static bool is_proven(Method *method, const Verdict verdict, const int64_t offset) {
    const double *candidates[] = {method->iterate.point, method->direction.step};
    Proof proof = NO_PROOF;
    for (int k = 0; k < 2 && proof != EXACT_PROOF; k++) {
        proof = max_int(proof, prove(method, verdict, candidates[k] + offset));
    }
    if (proof) {
        method->run->suspected = verdict;
        method->run->wants_proof |= proof == CLOSE_PROOF && method->suspicions++ % SUSPICIONS == 0;
    }
    return proof == EXACT_PROOF;
}

static bool certify(Method *method) {
    const Iterate *iterate = &method->iterate;
    const Run *run = method->run;
    const bool dual_diverges = iterate->dual_size > SUSPICIOUS * iterate->dual_scale;
    const bool primal_diverges = iterate->primal_size > SUSPICIOUS * iterate->primal_scale;
    const bool may_be_infeasible = run->original || (!run->feasible && dual_diverges);
    const bool may_be_unbounded =
        !run->original && iterate->dual_error > run->tol && primal_diverges;
    return (may_be_infeasible && is_proven(method, INFEASIBLE, run->matrix->variables)) ||
           (may_be_unbounded && is_proven(method, UNBOUNDED, 0));
}

static bool has_stalled(Method *method) {
    const Iterate *iterate = &method->iterate;
    const double figures[] = {iterate->slack_error, iterate->dual_error, iterate->gap,
                              method->run->error};
    const double enough[] = {method->run->tol, method->run->tol, 0, 0};
    method->idle++;
    for (size_t k = 0; k < sizeof figures / sizeof *figures; k++) {
        if (figures[k] < 0.7 * method->records[k] && method->records[k] > enough[k]) {
            method->records[k] = figures[k];
            method->idle = 0;
        }
    }
    return method->idle >= PATIENCE;
}

static Verdict judge(Method *method, double *history) {
    const Iterate *iterate = &method->iterate;
    Run *run = method->run;
    measure_iterate(method);
    ((Record *)history)[run->recorded++] =
        (Record){run->iterations, smaller(method->lengths.primal, method->lengths.dual),
                 figures_of(iterate)};
    if (method->raised || !isfinite(iterate->objective + iterate->gap_error)) {
        return STALLED;
    }
    const double error = error_of(iterate);
    const double shortfall = error <= run->tol ? shortfall_of(method) : INFINITY;
    run->feasible |= iterate->primal_error <= run->feasibility;
    if (shortfall < method->shortfall || (run->error > run->tol && error < run->error)) {
        keep_as_best(method);
    }
    if (run->error > run->tol) {
        return certify(method) ? run->suspected : has_stalled(method) ? STALLED : RUNNING;
    }
    method->idle = shortfall < method->shortfall / 2 ? 0 : method->idle + 1;
    method->shortfall = smaller(shortfall, method->shortfall);
    return shortfall <= 1 || method->idle >= POLISHING_PATIENCE ? OPTIMAL : RUNNING;
}

static Verdict start(Method *method, double *history) {
    Run *run = method->run;
    method->started = true;
    method->shortfall = run->error = INFINITY;
    run->figures = (Figures){NAN, INFINITY, INFINITY, INFINITY};
    forget_records(method);
    const bool started = start_steps(method);
    for (int64_t i = 0; i < run->matrix->variables; i++) {
        run->best[i] = clamp(run->best[i], method->iterate.lower[i], method->iterate.upper[i]);
    }
    if (!started) {
        return STALLED;
    }
    run->primal_scale = method->reach.primal = method->iterate.primal_scale;
    run->dual_scale = method->reach.dual = method->iterate.dual_scale;
    return judge(method, history);
}

Verdict continue_run(Run *run, int64_t count, double *history) {
    Method *method = run->method;
    run->recorded = 0;
    run->wants_proof = false;
    Verdict verdict = method->started ? RUNNING : start(method, history);
    const bool wanted_precision = run->wants_precision;
    while (verdict == RUNNING && count-- > 0 && run->wants_precision == wanted_precision &&
           !run->wants_proof) {
        unjam(method);
        run->iterations++;
        verdict = take_step(method) ? judge(method, history) : STALLED;
    }
    const bool ended = verdict == STALLED || (verdict == OPTIMAL && run->original);
    run->wants_proof |= ended && run->suspected != RUNNING;
    return verdict;
}
