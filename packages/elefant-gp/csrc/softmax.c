/* The softmax of rows of latent values: itself, its curvature, and its averages over draws. */
#include "native.h"
#include <elefant/elementary.h>

/* Writes a vector of values for each class, and returns their largest. */
INLINE realv draw_latents(const double *mean, const double *root, const bool diagonal,
                          const int64_t classes, const double *draws, const int64_t samples,
                          double *latents) {
    realv largest = vsplat(-__builtin_inf());
    /* The classes' draws lie a power of 2 apart, and would evict each other from the cache. So
     * they are copied once, and replaced from the last class to the first. */
    for (int64_t c = 0; c < classes; c++) {
        vstore(latents + c * LANES, vload(draws + c * samples));
    }
    for (int64_t c = classes - 1; c >= 0; c--) {
        realv latent = vsplat(mean[c]);
        for (int64_t other = diagonal ? c : 0; other <= c; other++) {
            latent += root[diagonal ? c : c * classes + other] * vload(latents + other * LANES);
        }
        vstore(latents + c * LANES, latent);
        largest = vmax(largest, latent);
    }
    return largest;
}

void average_softmax(const double *means, const double *roots, const bool diagonal,
                     const int64_t count, const int64_t classes, const double *draws,
                     const int64_t samples, double *workspace, double *shares, double *curvatures,
                     double *normalisers) {
    const int64_t length = classes * LANES;
    double *latents = workspace;
    double *share_sums = workspace + length;
    double *curvature_sums = workspace + 2 * length;
    for (int64_t i = 0; i < count; i++) {
        const double *root = roots + i * classes * (diagonal ? 1 : classes);
        memset(share_sums, 0, 2 * length * sizeof(double));
        realv normaliser = {0};
        for (int64_t sample = 0; sample < samples; sample += LANES) {
            const realv largest = draw_latents(means + i * classes, root, diagonal, classes,
                                               draws + sample, samples, latents);
            realv total = {0};
            for (int64_t at = 0; at < length; at += LANES) {
                const realv odds = vexp(vload(latents + at) - largest);
                vstore(latents + at, odds);
                total += odds;
            }
            normaliser += largest + vlog(total);
            const realv inverse = 1 / total;
            for (int64_t at = 0; at < length; at += LANES) {
                const realv share = vload(latents + at) * inverse;
                vstore(share_sums + at, vload(share_sums + at) + share);
                vstore(curvature_sums + at, vload(curvature_sums + at) + share * (1 - share));
            }
        }
        normalisers[i] = vsum(normaliser) / samples;
        for (int64_t c = 0; c < classes; c++) {
            shares[i * classes + c] = vsum(vload(share_sums + c * LANES)) / samples;
            curvatures[i * classes + c] = vsum(vload(curvature_sums + c * LANES)) / samples;
        }
    }
}

void normalise_rows(const double *values, const int64_t count, const int64_t classes,
                    double *normalisers, double *shares) {
    for (int64_t i = 0; i < count; i++) {
        const double *row = values + i * classes;
        double largest = -__builtin_inf();
        for (int64_t c = 0; c < classes; c++) {
            largest = row[c] > largest ? row[c] : largest;
        }
        for (int64_t c = 0; c < classes; c++) {
            shares[i * classes + c] = row[c] - largest;
        }
        normalisers[i] = largest;
    }
    for (int64_t at = 0, size = count * classes; at < size; at += LANES) {
        vstore_some(shares + at, size - at, vexp(vload_some(shares + at, size - at, 0)));
    }
    for (int64_t i = 0; i < count; i++) {
        double total = 0;
        for (int64_t c = 0; c < classes; c++) {
            total += shares[i * classes + c];
        }
        for (int64_t c = 0; c < classes; c++) {
            shares[i * classes + c] /= total;
        }
        normalisers[i] += __builtin_log(total);
    }
}

void add_softmax_curvature(const double *shares, const double *directions, const int64_t stride,
                           const int64_t count, const int64_t classes, const double factor,
                           double *out) {
    for (int64_t i = 0; i < count; i++) {
        const double *share = shares + i * classes, *direction = directions + i * stride;
        double mean = 0;
        for (int64_t c = 0; c < classes; c++) {
            mean += share[c] * direction[c];
        }
        for (int64_t c = 0; c < classes; c++) {
            out[i * classes + c] += factor * share[c] * (direction[c] - mean);
        }
    }
}
