/* The recursions of a hidden Markov model (Rabiner 1989). Step t uses row rows[t] of the emissions,
 * which is a symbol, or t itself. Padding is 0 for probabilities and -inf for logarithms. */
#include "native.h"
#include <elefant/elementary.h>
#include <math.h>

/* What underflowed going forward is harmless unless the backward pass magnifies it this much. */
static const double MAGNIFIED = 1e150;

/* Lanes j.. of a row vector times a matrix. Two sums halve the chain of dependent additions. */
INLINE realv row_times(const double *row, const double *matrix, const int64_t k,
                       const int64_t width, const int64_t j) {
    realv even = {0};
    realv odd = {0};
    int64_t i = 0;
    for (; i + 1 < k; i += 2) {
        even += row[i] * vload(matrix + i * width + j);
        odd += row[i + 1] * vload(matrix + (i + 1) * width + j);
    }
    return i < k ? even + row[i] * vload(matrix + i * width + j) + odd : even + odd;
}

/* Rescales only when it must; scales[t] is the factor applied at t. */
INLINE double forward(const Chain *chain, const int64_t width, const int64_t length,
                      const int64_t *rows, double *alpha, double *scales) {
    double log_total = 0;
    double product = 1;
    for (int64_t t = 0; t < length; t++, alpha += width) {
        const double *emission = chain->emissions + rows[t] * width;
        realv sums = {0};
        for (int64_t j = 0; j < width; j += LANES) {
            const realv prior = t ? row_times(alpha - width, chain->transition, chain->k, width, j)
                                  : vload(chain->start + j);
            const realv joint = prior * vload(emission + j);
            vstore(alpha + j, joint);
            sums += joint;
        }
        const double sum = vsum(sums);
        scales[t] = 1;
        if (sum < 1e-30 || t == length - 1) {
            if (!(sum > 1 / MAGNIFIED)) {
                return NAN;
            }
            scales[t] = 1 / sum;
            for (int64_t j = 0; j < width; j += LANES) {
                vstore(alpha + j, vload(alpha + j) * scales[t]);
            }
            product *= sum;
            if (product < 1e-100) {
                log_total += log(product);
                product = 1;
            }
        }
    }
    return log_total + log(product);
}

/* Leaves the scaled backward vectors in `beta`. False if one is too large to trust. */
INLINE bool backward(const Chain *chain, const int64_t width, const int64_t length,
                     const int64_t *rows, const double *scales, double *beta, double *weighted) {
    realv top = {0};
    for (int64_t t = length - 1; t >= 0; t--) {
        for (int64_t j = 0; j < width; j += LANES) {
            const realv value = t == length - 1 ? vsplat(1)
                                                : row_times(weighted + (t + 1) * width,
                                                            chain->transposed, chain->k, width, j);
            const realv emission = vload(chain->emissions + rows[t] * width + j) * scales[t];
            vstore(beta + t * width + j, value);
            vstore(weighted + t * width + j, value * emission);
            top = vmax(value * scales[t], top);
        }
        if (vany(top > MAGNIFIED)) {
            return false;
        }
    }
    return true;
}

/* pairs[i][j] += the sum over t of alpha[t][i] weighted[t + 1][j], in blocks that stay in cache. */
INLINE void add_pairs(const int64_t k, const int64_t width, const int64_t length,
                      const double *alpha, const double *weighted, double *pairs) {
    for (int64_t from = 0; from < length - 1; from += 64) {
        const int64_t to = min_int(from + 64, length - 1);
        for (int64_t i = 0; i < k; i += 4) {
            for (int64_t j = 0; j < width; j += LANES) {
                realv sums[4] = {0};
                for (int64_t t = from; t < to; t++) {
                    for (int r = 0; r < 4; r++) {
                        sums[r] += alpha[t * width + i + r] * vload(weighted + (t + 1) * width + j);
                    }
                }
                for (int r = 0; r < 4; r++) {
                    double *target = pairs + (i + r) * width + j;
                    vstore(target, vload(target) + sums[r]);
                }
            }
        }
    }
}

INLINE double smooth(const Chain *chain, const int64_t width, const int64_t length,
                     const int64_t *rows, double *scratch, double *first, double *pairs,
                     double *occupancy) {
    double *alpha = scratch;
    double *beta = alpha + length * width;
    double *weighted = beta + length * width;
    double *scales = weighted + length * width;
    const double log_total = forward(chain, width, length, rows, alpha, scales);
    if (isnan(log_total) || !backward(chain, width, length, rows, scales, beta, weighted)) {
        return NAN;
    }
    for (int64_t j = 0; j < width; j++) {
        first[j] += alpha[j] * beta[j];
    }
    for (int64_t t = 0; t < length; t++) {
        for (int64_t j = 0; j < width; j += LANES) {
            double *target = occupancy + rows[t] * width + j;
            vstore(target,
                   vload(target) + vload(alpha + t * width + j) * vload(beta + t * width + j));
        }
    }
    add_pairs(chain->k, width, length, alpha, weighted, pairs);
    return log_total;
}

/* Adds up the posteriors of the first state, of each emission row and (short of a factor of the
 * transition matrix; width by width) of pairs. A sequence that needs logarithms adds nothing, and
 * gets NaN in `logs`. None is empty. `scratch` has 3 width + 1 items for each step of the longest.
 */
void forward_backward(const Chain *chain, const int64_t sequences, const int64_t *starts,
                      const int64_t *rows, double *scratch, double *first, double *pairs,
                      double *occupancy, double *logs) {
    for (int64_t s = 0; s < sequences; s++) {
        const int64_t length = starts[s + 1] - starts[s];
        const int64_t *own = rows + starts[s];
        logs[s] = chain->width == 8
                      ? smooth(chain, 8, length, own, scratch, first, pairs, occupancy)
                      : smooth(chain, chain->width, length, own, scratch, first, pairs, occupancy);
    }
}

/* On logarithms. Only the best path's predecessors are ever found, on the way back.
 * `scratch` has k items for each step, and 8 more that the last vector spills into. */
double viterbi(const Chain *chain, const int64_t length, const int64_t *rows, double *scratch,
               int64_t *path) {
    const int64_t k = chain->k;
    const int64_t width = chain->width;
    for (int64_t t = 0; t < length; t++) {
        for (int64_t j = 0; j < k; j += LANES) {
            realv best = t ? vsplat(-INFINITY) : vload(chain->start + j);
            for (int64_t i = 0; i < k && t; i++) {
                best =
                    vmax(best, scratch[(t - 1) * k + i] + vload(chain->transition + i * width + j));
            }
            vstore(scratch + t * k + j, best + vload(chain->emissions + rows[t] * width + j));
        }
    }
    for (int64_t t = length - 1; t >= 0; t--) {
        const double *into = t == length - 1 ? NULL : chain->transposed + path[t + 1] * width;
        double best = -INFINITY;
        int64_t state = 0;
        for (int64_t i = 0; i < k; i++) {
            const double value = scratch[t * k + i] + (into ? into[i] : 0);
            state = value > best ? i : state;
            best = value > best ? value : best;
        }
        path[t] = state;
    }
    return scratch[(length - 1) * k + path[length - 1]];
}

/* Log densities, skipping NaN features. With `shifts`, they become densities relative to each
 * row's largest, whose logarithm goes there. Parameters are features by width. */
void gaussian_densities(const int64_t count, const int64_t features, const int64_t k,
                        const int64_t width, const double *x, const double *means,
                        const double *precisions, const double *constants, double *out,
                        double *shifts) {
    for (int64_t t = 0; t < count; t++, x += features, out += width) {
        realv top = vsplat(-INFINITY);
        for (int64_t j = 0; j < width; j += LANES) {
            realv sum = vselect(vlane_numbers() + j < k, vsplat(0), vsplat(-INFINITY));
            for (int64_t f = 0; f < features; f++) {
                if (!isnan(x[f])) {
                    const realv gap = x[f] - vload(means + f * width + j);
                    sum += vload(constants + f * width + j) -
                           gap * gap * vload(precisions + f * width + j);
                }
            }
            vstore(out + j, sum);
            top = vmax(sum, top);
        }
        if (shifts) {
            shifts[t] = vlargest(top);
            for (int64_t j = 0; j < width; j += LANES) {
                /* The floor keeps a faint state visible to the backward pass's check. */
                vstore(out + j, vexp(vmax(vload(out + j) - shifts[t], vsplat(-460))));
            }
        }
    }
}

/* Adds each state's weight and first two moments about `means`, as 3 by features by width. */
void gaussian_moments(const int64_t count, const int64_t features, const int64_t width,
                      const double *x, const double *occupancy, const double *means,
                      double *moments) {
    for (int64_t from = 0; from < count; from += 128) {
        for (int64_t at = 0; at < features * width; at += LANES) {
            const int64_t feature = at / width;
            const double *weights = occupancy + at % width;
            realv sums[3] = {0};
            for (int64_t t = from; t < min_int(from + 128, count); t++) {
                if (!isnan(x[t * features + feature])) {
                    const realv weight = vload(weights + t * width);
                    const realv gap = x[t * features + feature] - vload(means + at);
                    sums[0] += weight;
                    sums[1] += weight * gap;
                    sums[2] += weight * gap * gap;
                }
            }
            for (int power = 0; power < 3; power++) {
                double *target = moments + power * features * width + at;
                vstore(target, vload(target) + sums[power]);
            }
        }
    }
}
