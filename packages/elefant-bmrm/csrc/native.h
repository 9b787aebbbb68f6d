/* What Python calls in elefant-bmrm. */
#pragma once
#include <elefant/simd.h>

/* A data matrix, of floats if `single`. Dense rows are `stride` apart, and are read less `centre`.
 * Sparse rows, in CSR form, have `starts` and `indices`.
 *
 * Weights for `columns` outputs are width x columns for sparse rows, and columns x width for dense
 * ones: either way the inner loop is contiguous. */
typedef struct {
    int64_t width;
    const void *values;
    bool single;
    int64_t stride;
    const double *centre;
    const int64_t *starts;
    const int32_t *indices;
} Rows;

typedef enum { PIECEWISE, LOGISTIC, EXPONENTIAL, POISSON, MAX_MARGIN, SOFTMAX, QUADRATIC } Family;

/* PIECEWISE is the largest u r - epsilon |u| - softness u^2 / 2 over lower <= u <= upper, where r
 * is 1 - y f if `margin`, and otherwise f - y. MAX_MARGIN has a row of `matrix` (the costs) and of
 * `scales` for each class. QUADRATIC has `matrix`. For both, `stretch` is at least the squared norm
 * of the map from dual variables to slopes. */
typedef struct {
    Family family;
    int64_t columns;
    bool margin;
    double lower;
    double upper;
    double epsilon;
    double softness;
    const double *matrix;
    const double *scales;
    double stretch;
} LossForm;

/* What belongs to each row. A slope is the loss's derivative by a prediction. A loss with kinks is
 * smoothed by charging `smoothing` / 2 times the squared distance of its slopes from `anchors`.
 * `anchors` and `values` may be NULL. */
typedef struct {
    const double *targets;
    const double *shares;
    const double *anchors;
    double smoothing;
    double *predictions;
    double *slopes;
    double *values;
} Examples;

/* One pass over rows `begin` to `end`, in up to three stages while each row is in cache:
 * with `weights`, writes the predictions;
 * with `loss`, writes the slopes, and adds to `sums` the loss, the smoothed loss, and the height of
 *   the tangent that has those slopes, each times the row's share;
 * with `gradient`, adds the shares of slope times row to it, and of the slopes to `imbalance`. */
void sweep(const Rows *rows, int64_t columns, const double *weights, const double *intercepts,
           const LossForm *loss, const Examples *examples, int64_t begin, int64_t end, double *sums,
           double *gradient, double *imbalance);

/* The middle stage of `sweep`. */
void evaluate_loss(const LossForm *loss, const Examples *examples, int64_t begin, int64_t end,
                   double *sums);

void squared_norms(const Rows *rows, int64_t begin, int64_t end, double *out);

/* Row i of `out` is the root of factors[i] times z, where z is dense row index[i] and a 1. */
void scaled_rows(const Rows *rows, const int64_t *index, const double *factors, int64_t count,
                 double *out);

/* Picks rows at even steps along the running sum of their chances, min(rate * bends[i], 1), so that
 * each is picked with its chance. Returns their number. */
int64_t pick_rows(const double *bends, int64_t count, double rate, int64_t *index);

enum { WIDEST_GRAM = 127 };

/* Adds factors[i] z z' to the symmetric `out`, where z is row index[i] and a 1. Dense rows have at
 * most WIDEST_GRAM values. */
void add_gram(const Rows *rows, const int64_t *index, const double *factors, int64_t count,
              double *out);

/* Adds factors[i] times the squares of each sparse row i to `out`. */
void add_column_squares(const Rows *rows, const double *factors, int64_t count, double *out);

/* Copies the entries of sparse rows whose column has a place that is not negative, and returns
 * their number. `indices` and `values` hold one more than that. */
int64_t take_columns(const Rows *rows, int64_t count, const int32_t *places, int64_t *starts,
                     int32_t *indices, double *values);

/* The state of dual coordinate descent, whose weights have a penalty of this `curvature`. The
 * intercepts move as if they were the weights of a feature whose square is `lift`. `rests` counts
 * the visits since each row's slopes last moved. `scratch` holds 2 * columns values. `carry` is the
 * part of the curvature that pulls towards `centre`, and `holders` the number of processes. */
typedef struct {
    double curvature;
    double lift;
    double carry;
    double holders;
    const double *norms;
    double *weights;
    double *centre;
    double *intercepts;
    double *imbalance;
    uint8_t *rests;
    double *scratch;
} Descent;

/* Lists the rows that are due in this epoch, shuffled, and returns their number. */
int64_t schedule_rows(const uint8_t *rests, int64_t count, uint64_t epoch, int64_t *order);

/* Improves the slopes of each listed row, and returns an estimate of their part of the gap. */
double descend(const Rows *rows, const LossForm *loss, const Examples *examples,
               const Descent *descent, const int64_t *order, int64_t count);

/* Ends an epoch: moves the centre to the weights, those on by `carry` times that step, and the
 * intercepts likewise. Returns the step's square. */
double recentre(const Descent *descent, int64_t width, int64_t columns);

/* Runs whole epochs on `count` rows, from number `first` up to `last`. Returns the visits. */
int64_t run_epochs(const Rows *rows, const LossForm *loss, const Examples *examples,
                   const Descent *descent, int64_t count, int64_t first, int64_t last,
                   int64_t *order);

/* Minimises a convex quadratic over the simplex, from `x`, where its gradient is `gradient`; both
 * are updated. Rows of `hessian` are `stride` apart. Stops within `tolerance` of the minimum, or
 * after `most_steps`. `members` holds count values, and `workspace` count * (count + 3). */
void simplex_qp(const double *hessian, int64_t stride, int64_t count, double *x, double *gradient,
                double tolerance, int64_t most_steps, int64_t *members, double *workspace);

/* Likewise, for a positive definite quadratic plus l1 times the magnitudes of the first `penalised`
 * of `x`. Stops early after about `work` multiplications. */
void lasso_qp(const double *hessian, int64_t count, int64_t penalised, double l1, double *x,
              double *gradient, double work, int64_t *members, double *workspace);
