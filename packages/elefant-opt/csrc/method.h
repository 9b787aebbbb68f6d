/* The state of one run, and the parts of the method that work on it. */
#pragma once
#include "iterate.h"

enum { MAX_REFINEMENTS = 20 };

/* ρ or δ. `harm` is the share of the iterate's error that it would leave after a step. */
typedef struct {
    double value, least, harm;
} Regularisation;

typedef struct {
    double primal, dual;
} Lengths;

typedef struct {
    Run *run;
    Iterate iterate;
    bool started;
    /* Of the KKT system. Once Python has `raised`, nothing more is asked of it. */
    bool rough, precise, raised;
    /* Of the steps. */
    Direction direction, trial;
    Regularisation primal, dual;
    Lengths lengths;
    bool refine_all;
    /* Of refinement: a move and its effect for each of its steps. Between steps these are free. */
    double *residual, *moves;
    int64_t refinements;
    /* Of the run's progress. */
    double records[4], shortfall;
    int64_t idle, short_steps, widenings;
    Lengths reach;
    int64_t suspicions; /* how many proofs have been close */
} Method;

/* ---- system.c ---- */

/* Factors the matrix plus the iterate's `diagonal`. False if a pivot had the wrong sign. */
bool factor_system(Method *method);
void solve_system(Method *method, const double *right, double *solution);
/* If H is an operator, puts its product with a vector in the iterate's `curvature`. */
void apply_hessian(Method *method, const double *vector);

/* ---- refinement.c ---- */

/* Improves a direction's step, and returns its largest weighted residual. */
double refine(Method *method, Direction *direction);

/* ---- step.c ---- */

/* Puts the iterate at its first point. False if no regularisation allows that. */
bool start_steps(Method *method);
/* Moves the iterate. False if no direction can be found. */
bool take_step(Method *method);

/* ---- certificates.c ---- */

typedef enum { NO_PROOF, CLOSE_PROOF, EXACT_PROOF } Proof;

/* How good a proof of this verdict the candidate yields. Any is left in the run's `best`. */
Proof prove(Method *method, Verdict verdict, const double *candidate);
