/* What Python calls in elefant-hsic. */
#pragma once
#include <elefant/simd.h>

/* For one tile each of K and L, adds the sums of K * L, K * K and L * L to `products`. Adds the
 * row sums of K and then of L to `by_row`, and likewise the column sums to `by_column`. */
void add_tile_moments(const double *k, const double *l, int64_t rows, int64_t columns,
                      double *products, double *by_row, double *by_column);

/* For each of `count` permutations p, the sum over i and j of k[i][j] * l[p[i]][p[j]]. Both
 * matrices are symmetric. */
void permuted_products(const float *k, const float *l, int64_t size, const int32_t *permutations,
                       int64_t count, double *out);

/* Adds to scores[f] the sum, over a tile, of weight * exp(-(base + sign * gap * gap)), where gap
 * is the difference in feature f between the row, of `left`, and the column, of `right`. */
void add_gauss_scores(const double *bases, const double *weights, int64_t rows, int64_t columns,
                      const double *left, const double *right, int64_t features, double sign,
                      double *scores);
