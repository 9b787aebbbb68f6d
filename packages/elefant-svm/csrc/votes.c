/* One-against-one voting. Pairs are in the order (0, 1), (0, 2), ..., (1, 2), ... */
#include "native.h"

void count_votes(const double *restrict decisions, const int64_t rows, const int64_t classes,
                 double *restrict votes, double *restrict margins) {
    for (int64_t row = 0; row < rows; row++, votes += classes, margins += classes) {
        for (int64_t first = 0; first < classes; first++) {
            double wins = 0;
            double margin = 0;
            for (int64_t second = first + 1; second < classes; second++) {
                const double decision = *decisions++;
                wins += decision > 0;
                margin += decision;
                votes[second] += !(decision > 0);
                margins[second] -= decision;
            }
            votes[first] += wins;
            margins[first] += margin;
        }
    }
}
