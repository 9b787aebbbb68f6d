/* Predictions, loss and gradient in one reading of the data. */
#include "rows.h"
#include "support.h"

/* Dense blocks stay in L1 between the stages, unless their rows are long. */
enum { LEAST_BLOCK = 16, MOST_BLOCK = 128, BLOCK_VALUES = 1536 };

INLINE int64_t block_of(const Rows *rows) {
    const int64_t fitting = BLOCK_VALUES / (LEAST_BLOCK * rows->width + 1) * LEAST_BLOCK;
    return rows->starts ? MOST_BLOCK : min_int(max_int(fitting, LEAST_BLOCK), MOST_BLOCK);
}

INLINE void predict_block(const Rows *rows, const bool single, const int64_t columns,
                          const double *weights, const double *intercepts, int64_t row,
                          const int64_t end, double *out) {
    if (rows->starts) {
        for (; row < end; row++) {
            predict_sparse(rows, single, row, weights, intercepts, columns, out + row * columns);
        }
        return;
    }
    for (; row + MOST_HEIGHT <= end; row += MOST_HEIGHT) {
        double *own = out + row * columns;
        predict_dense(rows, single, row, MOST_HEIGHT, weights, intercepts, columns, own);
    }
    for (; row < end; row++) {
        predict_dense(rows, single, row, 1, weights, intercepts, columns, out + row * columns);
    }
}

/* While these rows are in cache, the memory bus is free to fetch those up to `last`. */
INLINE void add_block(const Rows *rows, const bool single, const int64_t columns,
                      const Examples *examples, int64_t row, const int64_t end, const int64_t last,
                      double *out) {
    const double *shares = examples->shares;
    const double *slopes = examples->slopes;
    if (rows->starts) {
        for (; row < end; row++) {
            add_sparse(rows, single, row, shares[row], slopes + row * columns, columns, out);
        }
        return;
    }
    const int64_t size = single ? sizeof(float) : sizeof(double), block = end - row;
    for (; row + MOST_HEIGHT <= end; row += MOST_HEIGHT) {
        const int64_t ahead = row + block;
        for (int64_t next = ahead; next < min_int(ahead + MOST_HEIGHT, last); next++) {
            const int64_t at = next * rows->stride;
            prefetch_bytes(rows->values, at * size, (at + min_int(rows->width, 256)) * size);
        }
        const double *own = slopes + row * columns;
        add_dense(rows, single, row, MOST_HEIGHT, shares + row, own, columns, out);
    }
    for (; row < end; row++) {
        add_dense(rows, single, row, 1, shares + row, slopes + row * columns, columns, out);
    }
}

static void add_imbalance(const Examples *examples, const int64_t columns, const int64_t begin,
                          const int64_t end, double *imbalance) {
    if (columns == 1) {
        *imbalance += dot(examples->shares + begin, examples->slopes + begin, end - begin);
        return;
    }
    for (int64_t k = 0; k < columns; k++) {
        double sum = 0;
        for (int64_t row = begin; row < end; row++) {
            sum += examples->shares[row] * examples->slopes[row * columns + k];
        }
        imbalance[k] += sum;
    }
}

void sweep(const Rows *given, const int64_t columns, const double *weights,
           const double *intercepts, const LossForm *loss, const Examples *examples,
           const int64_t begin, const int64_t end, double *sums, double *gradient,
           double *imbalance) {
    /* A private copy, so that the compiler knows that no store changes it. */
    const Rows rows = *given;
    const int64_t block = block_of(&rows);
    double *predictions = examples->predictions;
    for (int64_t row = begin; row < end; row += block) {
        const int64_t stop = min_int(row + block, end);
        if (weights && rows.single) {
            predict_block(&rows, true, columns, weights, intercepts, row, stop, predictions);
        } else if (weights) {
            predict_block(&rows, false, columns, weights, intercepts, row, stop, predictions);
        }
        if (loss) {
            evaluate_loss(loss, examples, row, stop, sums);
        }
        if (!gradient) {
            continue;
        }
        if (rows.single) {
            add_block(&rows, true, columns, examples, row, stop, end, gradient);
        } else {
            add_block(&rows, false, columns, examples, row, stop, end, gradient);
        }
        add_imbalance(examples, columns, row, stop, imbalance);
    }
}
