/* What Python calls in elefant-kha. */
#pragma once
#include <elefant/simd.h>

/* A matrix is held as groups of GROUP columns, each with its rows one after another, so that a
 * sum down the rows stays in registers. */
enum { GROUP = 8 };

typedef enum { SCALE_NONE, SCALE_RECIPROCAL, SCALE_RELATIVE } Scaling;

typedef struct {
    double gain;
    double tau;
    Scaling scaling;
    int64_t grace;
    int64_t frequency;
    double meta_gain;
    double trace_decay;
} Schedule;

/* The last three have one value for each component. */
typedef struct {
    int64_t components;
    int64_t groups;
    double *a;
    double *ak;
    double *b; /* NULL without meta-descent */
    double *log_gains;
    double *gains;
    double *eigenvalues;
} Hebbian;

/* Takes a step for each of `count` points, the first of them step number `step`. `columns` has
 * their centred kernel columns, padded to whole groups. `workspace` holds 4 * GROUP * components
 * values. */
void hebbian_steps(const Hebbian *state, const Schedule *schedule, const int64_t *points,
                   const double *columns, int64_t count, int64_t step, double *workspace);
