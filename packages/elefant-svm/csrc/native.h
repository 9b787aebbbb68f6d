/* What Python calls in elefant-svm. */
#pragma once
#include <elefant/simd.h>

/* The variables of a kernel QP. Those before `split` are one group, and the rest another. */
typedef struct {
    int64_t count;
    int64_t split;
    double *x;
    double *gradient;
    const double *lower;
    const double *upper;
} Variables;

/* For each group, writes the lowest gradient of a variable that can rise, the highest of one that
 * can fall, and the level that the gradients of free variables share. Returns the largest
 * violation, or NaN if a gradient is not finite. */
double examine(const Variables *variables, double *levels);

/* How many values the loops may read past the end of a Hessian's row. */
enum { ROW_SLACK = 8 };

/* Takes at most `most_steps` pair steps, until the violation is within `tolerance`, and returns
 * their number. `matrix` is the variables' Hessian, as floats if `single`; its rows are `stride`
 * apart, with ROW_SLACK readable values after each. `workspace` holds 3 * count values. */
int64_t pair_steps(const Variables *variables, const void *matrix, bool single, int64_t stride,
                   double tolerance, int64_t most_steps, double *workspace);

/* Steps, violation, objective, and the multipliers of the first and the second class. */
enum { OUTCOMES = 5 };

/* All one-against-one duals. Class c has the rows from starts[c] to starts[c + 1]. `table` has a
 * line of `rows` variables for each opponent, and `outcomes` OUTCOMES values for each pair. */
typedef struct {
    int64_t classes;
    int64_t rows;
    const int64_t *starts;
    const double *limits;
    double reward;
    bool grouped;
    double tolerance;
    int64_t patience;
    double *table;
    double *outcomes;
} PairDuals;

/* The classes from `begin` to `end`, and the square kernel matrix of their `size` rows. */
typedef struct {
    int64_t begin;
    int64_t end;
    int64_t size;
    const double *values;
} Band;

/* Solves each pair of a class in one band and a later class in another, or in the same. `cross` is
 * the kernel matrix between the bands. For pairs of up to n rows, `offsets` holds n values and
 * `workspace` n * (n + ROW_SLACK + 7). */
void solve_small_pairs(const PairDuals *duals, const Band *first_band, const Band *second_band,
                       const double *cross, int64_t *offsets, double *workspace);

/* Along this line, x(t) = clip(unclipped - t * sigma * changes), and the dual's derivative is
 * slope + t * curvature - <x(t) - x, changes>. */
typedef struct {
    int64_t count;
    double sigma;
    double slope;
    double curvature;
    const double *changes;
    const double *unclipped;
    const double *x;
    const double *lower;
    const double *upper;
} Line;

/* The t at which the derivative, which is negative at 0, reaches 0. */
double line_minimum(const Line *line);

/* out[j] += the sum over i of weights[i] * store[slots[i] * stride + j], for begin <= j < end */
void TYPED(add_rows)(const real *store, int64_t stride, const int64_t *slots, const double *weights,
                     int64_t count, int64_t begin, int64_t end, double *out);

/* out[i] = the sum over j of weights[j] * store[slots[i] * stride + j], for i < count */
void TYPED(dot_rows)(const real *store, int64_t stride, const int64_t *slots, int64_t count,
                     const double *weights, double *out);

/* For each row of one-against-one decisions, adds up each class's wins and its margins. */
void count_votes(const double *decisions, int64_t rows, int64_t classes, double *votes,
                 double *margins);
