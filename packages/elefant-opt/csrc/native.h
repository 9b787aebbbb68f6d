/* What Python calls in elefant-opt. */
#pragma once
#include <elefant/simd.h>

/* Multiplies `vector` by L-BFGS's inverse Hessian. `steps` and `changes` are rings of `capacity`
 * rows, of which the `count` that end at row `newest` are in use. `scratch` holds 2 * capacity
 * values. Returns the number of pairs with positive curvature; the others are passed over. */
int64_t two_loop_recursion(int64_t size, int64_t capacity, int64_t count, int64_t newest,
                           const double *steps, const double *changes, double *scratch,
                           double *vector);

/* ---- The saddle matrix [[H, Aᵀ], [A, 0]] (saddle.c) ---- */

/* Both triangles, by rows in no order. Row i is start[i]..start[i + 1]; its entries from H come
 * before split[i]. Where H is an operator, only `diagonal` speaks of it. */
typedef struct {
    int64_t size, variables;
    int64_t *start, *split;
    int32_t *index;
    double *value, *diagonal;
} Saddle;

typedef struct {
    int64_t count;
    const int64_t *row, *column;
    const double *value;
} Entries;

/* Takes (H + Hᵀ) / 2, sums duplicates and drops zeros. There must be room for every entry twice,
 * and `scratch` holds `size` values. Returns the number of H's entries that lie above the
 * diagonal, less those below. */
int64_t assemble_saddle(Saddle *matrix, const Entries *hessian, const Entries *constraints,
                        int64_t *scratch);
/* The first entry that is out of range or not finite, or -1. */
int64_t first_bad_entry(const Entries *entries, int64_t rows, int64_t columns);
/* Whether each of H's diagonal entries outweighs the rest of its row, which proves convexity. */
bool is_diagonally_dominant(const Saddle *matrix);
void saddle_product(const Saddle *matrix, const double *vector, double *product);
/* Finds the natural unit of each variable and each row, and returns that of H. */
double equilibrate(const Saddle *matrix, double *unit);

/* ---- Sparse LDLᵀ (ordering.c, symbolic.c, numeric.c, substitution.c) ---- */

/* Supernode s has the columns first[s]..first[s + 1] and the rows
 * rows[row_start[s]..row_start[s + 1]], which begin with those columns. Its part of L is a
 * column-major panel at values + value_start[s]. Every array without a remark has size + 1
 * items. */
typedef struct {
    int64_t size, supernodes, row_count, value_count, pair_count;
    double operations;
    int32_t *order, *position, *parent, *first, *owner;
    int32_t *waiting, *next_waiting, *progress, *local;
    int64_t *row_start, *value_start;
    double *pivot, *inverse_pivot, *magnitude, *permuted, *gathered;
    int32_t *rows;   /* row_count */
    double *values;  /* value_count, with 16 spare values on each side */
    int64_t *target; /* for each entry of the matrix, its place in `values`, or -1 */
    int64_t *pairs;  /* pair_count: where each product of two entries of a thin column goes */
    int64_t wrong_pivots, pairs_done;
} Factor;

/* Approximate minimum degree. Variables that H does not couple go first if they are in at most
 * `early` rows. `scratch` holds 10 * size values, `marks` 2 * size, and `pool` `capacity`, which is
 * at least the number of entries. Returns false if the pool proved too small. */
bool order_minimum_degree(const Saddle *matrix, int64_t early, int32_t *order, int32_t *scratch,
                          int64_t *marks, int32_t *pool, int64_t capacity);
/* From `order`, finds the supernodes and the counts that size the remaining arrays. */
void find_supernodes(const Saddle *matrix, Factor *factor);
void find_structure(const Saddle *matrix, Factor *factor);
/* Factors the matrix plus `diagonal`, from supernode `begin` on, for a slice of work. Returns the
 * supernode to go on from. */
int64_t factor_supernodes(const Saddle *matrix, const double *diagonal, Factor *factor,
                          int64_t begin);
void substitute(const Factor *factor, const double *right, double *solution);

/* ---- The vector work of the interior-point method (start.c, measure.c, newton.c) ---- */

typedef struct {
    double error, gap;
} Damping;

/* Vectors run over the variables and then the rows, padded to `stride`, a multiple of 8. Those
 * marked "sides" have two such halves, for the lower and then the upper bounds. */
typedef struct {
    int64_t stride;
    const Saddle *matrix;
    double *unit, *cost;
    double *lower, *upper;
    double *pinned;            /* 1 where the bounds coincide */
    double *bounded, *bound;   /* sides: 1 if there is a barrier; lower, and minus upper */
    double *point;             /* x, then y */
    double *multiplier;        /* z, then y */
    double *value;             /* x, then Ax */
    double *slack, *dual;      /* sides */
    double *slack_residual;    /* sides */
    double *residual, *extent; /* of stationarity, then of the rows; what they are relative to */
    double *curvature;         /* H times a vector, put here by Python if H is an operator */
    double *root;              /* the square roots of such an H's diagonal */
    double *barrier, *diagonal, *precision;
    uint8_t *in_use; /* for each 8 sides, whether any has a barrier */
    double barriers, constant;
    double balance;                  /* a typical multiplier over a typical value, in units */
    double primal_scale, dual_scale; /* of the data, in units */
    /* What `measure` finds. The errors are relative, and the three parts of the gap are not. */
    double objective, complementarity, primal_gap, dual_gap;
    double primal_error, dual_error, gap_error, slack_error, violation;
    double primal_size, dual_size, gap;
    Damping primal_damping, dual_damping; /* of the last step */
} Iterate;

typedef struct {
    double *right, *step, *pull;
    double *target, *slack_step, *dual_step; /* sides */
    double primal_length, dual_length;       /* to the boundary */
} Direction;

/* Reads `lower` and `upper`, and poses the system whose solution is the first x. */
void pose_primal_start(Iterate *iterate, double regularisation, double *right);
/* Poses, for the same matrix, the system for the first multipliers. */
void pose_dual_start(Iterate *iterate, double *right);
void start_cold(Iterate *iterate, const double *solution);
/* Moves `point` and `multiplier` inside their bounds, by about `distance` times the given sizes. */
void start_warm(Iterate *iterate, double primal, double dual, double distance);

void measure(Iterate *iterate);

/* Sets `diagonal`, and the `precision` that each equation needs. */
void pose_newton(Iterate *iterate, double primal_regularisation, double dual_regularisation);
/* Each of these three sets a direction's right-hand side. */
void aim_predictor(const Iterate *iterate, Direction *direction);
void aim_corrector(const Iterate *iterate, const Direction *predictor, double centre,
                   Direction *direction);
void aim_centring(const Iterate *iterate, const Direction *base, double centre, double primal,
                  double dual, Direction *direction);
/* From `step`, finds the steps of the slacks and duals, and the lengths. */
void complete(const Iterate *iterate, Direction *direction);
double complementarity_after(const Iterate *iterate, const Direction *direction, double primal,
                             double dual);
/* (right - matrix * step) * precision, and its largest magnitude. `right` may be NULL. If not,
 * the precision is first lowered to what its rounding allows. */
double newton_residual(Iterate *iterate, const double *right, const double *step, double *residual);
/* Takes rows `count` of the two tables as a new move and its effect on the residual. Makes the
 * effect orthonormal to the earlier ones, and uses it to lower the residual. Returns the
 * residual's largest magnitude, or NaN if the move is of no use. */
double conjugate_step(int64_t stride, int64_t count, double *moves, double *effects,
                      double *residual, double *step);
void advance(Iterate *iterate, const Direction *direction, double primal, double dual);

/* ---- Structured Hessians (structured.c) ---- */

/* The upper triangle of a matrix, scaled on both sides, with a unit diagonal. */
void TYPED(scaled_triangle)(int64_t size, const double *matrix, const double *scale,
                            real *triangle);
/* Zᵀ weights, and Z coefficients, in double precision. */
void TYPED(combine_rows)(int64_t rows, int64_t rank, const real *factor, int64_t stride,
                         const double *weights, double *total);
void TYPED(dot_rows)(int64_t rows, int64_t rank, const real *factor, int64_t stride,
                     const double *coefficients, double *products);
/* Each row times the square root of its weight. */
void TYPED(weigh_rows)(int64_t rows, int64_t rank, const real *factor, int64_t stride,
                       const double *weights, double *weighted);
