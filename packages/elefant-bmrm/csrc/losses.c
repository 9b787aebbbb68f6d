#include "losses.h"

#include <math.h>

/* Projects onto the simplex by raising a threshold until no more values fall below it. */
static void project_onto_simplex(double *values, const int64_t count) {
    double threshold = -INFINITY;
    for (int64_t kept = count + 1;;) {
        double sum = 0;
        int64_t above = 0;
        for (int64_t k = 0; k < count; k++) {
            sum += values[k] > threshold ? values[k] : 0;
            above += values[k] > threshold;
        }
        if (above >= kept || above == 0) {
            break;
        }
        kept = above;
        threshold = (sum - 1) / above;
    }
    double sum = 0;
    for (int64_t k = 0; k < count; k++) {
        values[k] = values[k] > threshold ? values[k] - threshold : 0;
        sum += values[k];
    }
    for (int64_t k = 0; k < count; k++) {
        values[k] /= sum;
    }
}

/* The dual variables are a distribution over the classes, and slope k is scales[k] times its
 * probability, except at the label, where the slope makes their sum zero. */
static RowTerms max_margin_terms(const LossForm *loss, const int64_t label, const double *f,
                                 const double *anchors, const double smoothing, double *slopes) {
    const int64_t columns = loss->columns;
    const double *costs = loss->matrix + label * columns;
    const double *scales = loss->scales + label * columns;
    RowTerms terms = {0};
    int64_t worst = label;
    double old_at_label = 1;
    for (int64_t k = 0; k < columns; k++) {
        const double excess = f[k] - f[label] + costs[k];
        slopes[k] = scales[k] * excess;
        if (slopes[k] > terms.value) {
            terms.value = slopes[k];
            worst = k;
        }
        if (anchors && k != label) {
            old_at_label -= anchors[k] / scales[k];
            terms.anchored += anchors[k] * excess;
        }
    }
    const double stiffness = smoothing * loss->stretch;
    if (!(stiffness > 0)) {
        memset(slopes, 0, columns * sizeof(double));
        slopes[worst] += scales[worst];
        slopes[label] -= scales[worst];
        terms.smoothed = terms.tangent = terms.value;
        return terms;
    }
    for (int64_t k = 0; k < columns; k++) {
        const double old = k == label ? old_at_label : anchors ? anchors[k] / scales[k] : 0;
        slopes[k] = old + (slopes[k] - terms.value) / stiffness;
    }
    project_onto_simplex(slopes, columns);
    double moved = 0;
    double others = 0;
    for (int64_t k = 0; k < columns; k++) {
        const double old = k == label ? old_at_label : anchors ? anchors[k] / scales[k] : 0;
        moved += (slopes[k] - old) * (slopes[k] - old);
        slopes[k] = k == label ? 0 : scales[k] * slopes[k];
        others += slopes[k];
        terms.tangent += slopes[k] * (f[k] - f[label] + costs[k]);
    }
    slopes[label] = -others;
    terms.smoothed = terms.tangent - stiffness / 2 * moved;
    return terms;
}

static double softmax_value(const int64_t columns, const int64_t label, const double *f,
                            double *slopes) {
    double top = f[0];
    for (int64_t k = 1; k < columns; k++) {
        top = f[k] > top ? f[k] : top;
    }
    /* The label's power is kept apart, so that a tiny loss is not lost beside it. */
    realv powers = vsplat(0);
    for (int64_t k = 0; k < columns; k += LANES) {
        const realv power = vexp(vload_some(f + k, columns - k, -INFINITY) - top);
        vstore_some(slopes + k, columns - k, power);
        powers += vselect(vlane_numbers() + k == label, vsplat(0), power);
    }
    const double others = vsum(powers);
    const double sum = others + slopes[label];
    slopes[label] = -others;
    for (int64_t k = 0; k < columns; k += LANES) {
        vstore_some(slopes + k, columns - k, vload_some(slopes + k, columns - k, 0) / sum);
    }
    return f[label] == top ? log1p(others) : log(sum) + (top - f[label]);
}

static double quadratic_value(const LossForm *loss, const double *y, const double *f,
                              double *slopes) {
    double value = 0;
    for (int64_t k = 0; k < loss->columns; k++) {
        double slope = 0;
        for (int64_t other = 0; other < loss->columns; other++) {
            slope += loss->matrix[k * loss->columns + other] * (f[other] - y[other]);
        }
        slopes[k] = slope;
        value += slope * (f[k] - y[k]) / 2;
    }
    return value;
}

RowTerms row_terms(const LossForm *loss, const double *targets, const int64_t row, const double *f,
                   const double *anchors, const double smoothing, double *slopes) {
    if (loss->family == MAX_MARGIN) {
        return max_margin_terms(loss, (int64_t)targets[row], f, anchors, smoothing, slopes);
    }
    const double value = loss->family == SOFTMAX
                             ? softmax_value(loss->columns, (int64_t)targets[row], f, slopes)
                             : quadratic_value(loss, targets + row * loss->columns, f, slopes);
    return (RowTerms){.value = value, .smoothed = value, .tangent = value};
}

static void evaluate_rows(const LossForm *loss, const Examples *examples, const int64_t begin,
                          const int64_t end, double *sums) {
    for (int64_t row = begin; row < end; row++) {
        const int64_t at = row * loss->columns;
        const double *anchors = examples->anchors ? examples->anchors + at : NULL;
        const RowTerms terms = row_terms(loss, examples->targets, row, examples->predictions + at,
                                         anchors, examples->smoothing, examples->slopes + at);
        if (examples->values) {
            examples->values[row] = terms.value;
        }
        sums[0] += examples->shares[row] * terms.value;
        sums[1] += examples->shares[row] * terms.smoothed;
        sums[2] += examples->shares[row] * terms.tangent;
    }
}

void evaluate_loss(const LossForm *given, const Examples *examples, const int64_t begin,
                   const int64_t end, double *sums) {
    const LossForm loss = *given;
    if (!is_scalar(&loss)) {
        evaluate_rows(&loss, examples, begin, end, sums);
        return;
    }
    const double smoothing = examples->smoothing;
    realv value = vsplat(0);
    realv smoothed = vsplat(0);
    realv tangent = vsplat(0);
    for (int64_t row = begin; row < end; row += LANES) {
        const int64_t count = end - row;
        const realv f = vload_some(examples->predictions + row, count, 0);
        const realv y = vload_some(examples->targets + row, count, 0);
        const realv share = vload_some(examples->shares + row, count, 0);
        const realv anchor =
            examples->anchors ? vload_some(examples->anchors + row, count, 0) : vsplat(0);
        const Terms terms = loss.family == PIECEWISE
                                ? piecewise_terms(&loss, f, y, anchor, smoothing)
                                : smooth_terms(loss.family, f, y);
        vstore_some(examples->slopes + row, count, terms.slope);
        if (examples->values) {
            vstore_some(examples->values + row, count, terms.value);
        }
        value += share * terms.value;
        smoothed += share * terms.smoothed;
        tangent += share * terms.tangent;
    }
    sums[0] += vsum(value);
    sums[1] += vsum(smoothed);
    sums[2] += vsum(tangent);
}
