#include "support.h"

#include <math.h>

/* Members are often linearly dependent. This part of each diagonal entry keeps the factor finite.
 */
#define RIDGE 1e-13

static double *factor_row(const Support *support, const int64_t row) {
    return support->factor + row * (row + 1) / 2;
}

bool is_member(const Support *support, const int64_t variable) {
    bool found = false;
    for (int64_t at = 0; at < support->size; at++) {
        found |= support->members[at] == variable;
    }
    return found;
}

void add_member(Support *support, const int64_t variable) {
    const int64_t last = support->size;
    const double *entries = support->hessian + variable * support->stride;
    double *row = factor_row(support, last);
    support->members[last] = variable;
    for (int64_t at = 0; at <= last; at++) {
        row[at] = entries[support->members[at]] + support->shift;
    }
    substitute_forward(support, row);
    row[last] = sqrt(fmax(row[last] - dot(row, row, last), 0) + RIDGE * row[last]);
    support->size++;
}

/* Each later row moves up, and plane rotations clear its entry beyond the diagonal. */
void remove_member(Support *support, const int64_t at, double *scratch) {
    double *cosines = scratch;
    double *sines = scratch + support->size;
    support->size--;
    for (int64_t number = at; number < support->size; number++) {
        const double *old = factor_row(support, number + 1);
        double *row = factor_row(support, number);
        memcpy(row, old, at * sizeof(double));
        double carried = old[at];
        for (int64_t column = at; column < number; column++) {
            row[column] = cosines[column] * carried + sines[column] * old[column + 1];
            carried = cosines[column] * old[column + 1] - sines[column] * carried;
        }
        row[number] = hypot(carried, old[number + 1]);
        cosines[number] = carried / row[number];
        sines[number] = old[number + 1] / row[number];
        support->members[number] = support->members[number + 1];
    }
}

void substitute_forward(const Support *support, double *values) {
    for (int64_t at = 0; at < support->size; at++) {
        const double *row = factor_row(support, at);
        values[at] = (values[at] - dot(row, values, at)) / row[at];
    }
}

void substitute_backward(const Support *support, double *restrict values) {
    for (int64_t at = support->size - 1; at >= 0; at--) {
        const double *row = factor_row(support, at);
        const double value = values[at] /= row[at];
        for (int64_t before = 0; before < at; before++) {
            values[before] -= value * row[before];
        }
    }
}

int64_t move_members(const Support *support, const double *step, const double *signs,
                     const int64_t count, double *x, double *restrict gradient) {
    double length = 1;
    int64_t blocking = -1;
    for (int64_t at = 0; at < support->size; at++) {
        const int64_t member = support->members[at];
        if ((x[member] + length * step[at]) * (signs ? signs[member] : 1) < 0) {
            length = -x[member] / step[at];
            blocking = at;
        }
    }
    for (int64_t at = 0; at < support->size; at++) {
        const int64_t member = support->members[at];
        const double change = length * step[at];
        const bool crossed = (x[member] + change) * (signs ? signs[member] : 1) < 0;
        x[member] = at == blocking || crossed ? 0 : x[member] + change;
        const double *row = support->hessian + member * support->stride;
        for (int64_t other = 0; other < count; other++) {
            gradient[other] += change * row[other];
        }
    }
    return blocking;
}
