/* What Python calls in elefant-opt. */
#pragma once
#include <elefant/simd.h>

/* Returns the first position where a bound is NaN or leaves no room, or -1. Bounds of `infinite`
 * or more in magnitude become infinite. */
int64_t settle_bounds(int64_t count, double infinite, double *lower, double *upper);
/* Marks the entries of x that no bound stops from moving this way. True if that is all of them. */
bool mark_movable(int64_t count, const double *lower, const double *upper, const double *x,
                  const double *direction, uint8_t *movable);

/* Each `lay_out` function points a structure's arrays into `memory`, and returns how many doubles
 * that must hold. With NULL it only counts. */

/* ---- L-BFGS (lbfgs.c) ---- */

/* The last `count` steps, and the change in the gradient over each, in rings. */
typedef struct {
    int64_t size, capacity, count, next;
    bool started, masked; /* the latter: whether `curvatures` leave some entries out */
    double *steps, *changes, *curvatures, *weights;
} Pairs;

int64_t lay_out_pairs(Pairs *pairs, double *memory);
/* Takes in the next point, and multiplies `direction` by the inverse Hessian of the variables that
 * are `free` (NULL for all). It must be 0 for the others. False if no pair has positive curvature.
 */
bool next_direction(Pairs *pairs, const double *x, const double *gradient, const uint8_t *free,
                    double *direction);

/* ---- The saddle matrix [[H, Aᵀ], [A, 0]] (saddle.c, equilibration.c) ---- */

/* A caller's matrix, as `lines` rows (or columns) of `length`. It is dense if `start` is NULL, and
 * otherwise compressed, with `stored` indices and values. Duplicates add up. */
typedef struct {
    int64_t lines, length, stored;
    bool by_columns;
    const double *value;
    const int64_t *start, *index;
    int64_t nonzeros, above, below; /* the last two on each side of the diagonal */
    bool unsorted;                  /* whether the indices of any line fail to rise */
    int64_t bad_row, bad_column;    /* of a value that is not finite */
    double bad_value;
} Matrix;

typedef enum { SOUND, MALFORMED, NOT_FINITE } Survey;

/* Both triangles, by rows. Row i is start[i]..start[i + 1]; its entries from H come before
 * split[i]. Where H is an operator, only `diagonal` speaks of it. */
typedef struct {
    int64_t size, variables, entries; /* at first, `entries` is twice the given nonzeros */
    bool sorted;                      /* whether the indices of every row rise */
    int64_t *start, *split;
    int32_t *index;
    double *value, *diagonal;
    double *unit, curvature; /* the natural unit of each variable and row, and that of H */
} Saddle;

/* Checks a matrix and counts its entries. */
Survey survey_matrix(Matrix *matrix);
int64_t lay_out_saddle(Saddle *matrix, double *memory);
/* Takes (H + Hᵀ) / 2, sums duplicates, drops zeros and finds the units. `diagonal` is NULL, or
 * that of an operator. */
void assemble_saddle(Saddle *matrix, const Matrix *hessian, const Matrix *constraints,
                     const double *diagonal);
/* Whether each of H's diagonal entries outweighs the rest of its row, which proves convexity. */
bool is_diagonally_dominant(const Saddle *matrix);
/* The diagonal that the matrix can be factored with if H is convex, up to rounding. */
void pose_convexity(const Saddle *matrix, double *diagonal);

/* ---- Sparse LDLᵀ (ordering.c, symbolic.c, numeric.c, substitution.c, precise.c) ---- */

/* Supernode s has the columns first[s]..first[s + 1] and the rows
 * rows[row_start[s]..row_start[s + 1]], which begin with those columns. Its part of L is a
 * column-major panel at values + value_start[s]. Every array without a remark has at least
 * size + 1 items. */
typedef struct {
    int64_t size, entries, supernodes, row_count, value_count, pair_count;
    double operations;
    int32_t *order, *position, *parent, *first, *owner;
    int32_t *waiting, *next_waiting, *progress, *local;
    int64_t *row_start, *value_start;
    double *pivot, *inverse_pivot, *magnitude, *permuted, *gathered;
    int32_t *rows;  /* row_count */
    double *values; /* value_count, and some spare ones */
    double *low;    /* NULL, or value_count second halves that double the precision */
    /* The `placed` entries of the lower triangle, and the place of each in `values`. Where there is
     * little fill, `target` is NULL and `loaded` is laid out as `values` is. */
    double *loaded;
    int64_t *target, placed;
    int64_t *pairs; /* pair_count: where each product of two entries of a thin column goes */
    int64_t wrong_pivots, pairs_done;
} Factor;

/* The arrays that `size` decides, and then those that `find_supernodes` has counted. */
int64_t lay_out_analysis(Factor *factor, double *memory);
int64_t lay_out_panels(Factor *factor, double *memory);
/* Finds `order` by approximate minimum degree. Variables that H does not couple go first if they
 * are in at most `early` rows. `pool` holds `capacity` values, at least one for each entry. Returns
 * false if that proved too few. */
bool order_minimum_degree(const Saddle *matrix, int64_t early, Factor *factor, int32_t *pool,
                          int64_t capacity);
void find_supernodes(const Saddle *matrix, Factor *factor);
void find_structure(const Saddle *matrix, Factor *factor);
/* Factors the matrix plus `diagonal`, from supernode `begin` on, for a slice of work. Returns the
 * supernode to go on from. */
int64_t factor_supernodes(const Saddle *matrix, const double *diagonal, Factor *factor,
                          int64_t begin);
void substitute(const Factor *factor, const double *right, double *solution);

/* ---- One run of the interior-point method (run.c, and the files that method.h names) ---- */

typedef enum { RUNNING, OPTIMAL, INFEASIBLE, UNBOUNDED, STALLED } Verdict;
/* What C asks of a KKT system or a Hessian that Python holds, and the answers. */
typedef enum { FACTOR, FACTOR_ROUGHLY, SOLVE, MULTIPLY } Request;
typedef enum { RAISED, REFUSED, DONE, DONE_ROUGHLY } Answer;

typedef struct {
    double objective, primal_error, dual_error, gap_error;
} Figures;

typedef struct {
    double iteration, step;
    Figures figures;
} Record;

/* Vectors run over the variables and then the rows. */
typedef struct Run {
    const Saddle *matrix;
    const double *vectors; /* the costs, the lower bounds and the upper bounds, each of `size` */
    double *best;          /* likewise (x, y), (z, y) and a certificate; at first a warm start */
    double constant, tol;
    double feasibility; /* the error up to which a point is feasible */
    double effort;      /* the cost of a factorisation over that of a solve */
    int64_t iterations;
    bool cautious, warm;
    bool has_operator; /* whether H must be asked for */
    Factor *factor;    /* NULL if factors and solves must be asked for */
    /* Both of its vectors lie in the run's memory. */
    Answer (*ask)(Request request, const double *given, double *result);
    const struct Run
        *original; /* NULL, or the problem that this elastic one may prove infeasible */
    double primal_scale, dual_scale;
    /* C ends a slice when it wants `precise` factors, which Python may then provide. */
    bool wants_precision, precise;
    /* Of the best point. */
    Figures figures;
    double error;
    bool feasible;
    /* What the certificate in `best` suggests. C ends a slice when it wants that made exact. */
    Verdict suspected;
    bool wants_proof;
    int64_t recorded;
    void *method;
} Run;

int64_t lay_out_run(Run *run, double *memory);
/* Starts the run if it is new, and then takes at most `count` steps. `history` has room for
 * count + 1 of `Record`, and gets `recorded` of them. */
Verdict continue_run(Run *run, int64_t count, double *history);
/* Whether the candidate proves what is suspected. If so, it becomes the certificate. */
bool accept_proof(Run *run, const double *candidate);

/* ---- Structured Hessians (structured.c) ---- */

/* The upper triangle of a matrix, scaled on both sides, with a unit diagonal. */
void TYPED(scaled_triangle)(int64_t size, const double *matrix, const double *scale,
                            real *triangle);
/* Each row times `scale`, over its largest magnitude, which goes to `units`. */
void TYPED(scaled_rows)(int64_t rows, int64_t length, const double *matrix, const double *scale,
                        real *scaled, double *units);
/* Zᵀ weights, and Z coefficients, in double precision. */
void TYPED(combine_rows)(int64_t rows, int64_t rank, const real *factor, int64_t stride,
                         const double *weights, double *total);
void TYPED(dot_rows)(int64_t rows, int64_t rank, const real *factor, int64_t stride,
                     const double *coefficients, double *products);
/* Each row times the square root of its weight. */
void TYPED(weigh_rows)(int64_t rows, int64_t rank, const real *factor, int64_t stride,
                       const double *weights, double *weighted);

/* ---- The text of an MPS file (words.c) ---- */

/* Each field is the number of a distinct word. Each line that is not empty or a comment has four
 * values: its first field, how many it has, its number from 1, and its first byte. Word k is
 * spellings[starts[k]..starts[k + 1]], with a newline at its end. */
typedef struct {
    int64_t field_count, line_count, distinct;
    int64_t slot_count; /* a power of 2 above `field_count` */
    uint64_t seed;
    int64_t *fields, *lines, *starts, *slots; /* the last are 0 at first */
    uint8_t *spellings;                       /* one byte more than the text */
} Words;

/* Sets the first two counts to upper bounds. */
void count_words(Words *words, const uint8_t *text, int64_t length);
void split_words(Words *words, const uint8_t *text, int64_t length);
