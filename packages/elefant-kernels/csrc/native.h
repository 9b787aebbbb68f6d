/* What Python calls in elefant-kernels. */
#pragma once
#include <elefant/simd.h>

/* A prepared data set. Each `void *` points at reals. */
typedef struct {
    int64_t count;
    int64_t features;
    const void *values;     /* dense rows, or the values of sparse ones */
    const int64_t *starts;  /* where each sparse row begins; NULL if dense */
    const int64_t *indices; /* the feature of each sparse value */
    const void *norms;      /* squared lengths, followed by one panel of padding */
    /* A set that supplies a tile's columns also has panels, or else an inverted index. */
    const void *panels;
    const int64_t *posting_starts;
    const int64_t *posting_rows;
    const void *posting_values;
} Points;

/* The part of the kernel matrix to work on. */
typedef struct {
    int64_t row_begin;
    int64_t row_end;
    int64_t column_begin;
    int64_t column_end;
} Tile;

/* Each is a sum over the features. Only the first two take sparse rows. */
typedef enum {
    BASE_DOT,
    BASE_DISTANCE,
    BASE_MANHATTAN,
    BASE_CHI_SQUARED,
    BASE_HARMONIC,
    BASE_MINIMUM
} Base;

typedef enum {
    SHAPE_IDENTITY,
    SHAPE_POLYNOMIAL,
    SHAPE_TANH,
    SHAPE_EXP,
    SHAPE_GAUSS,
    SHAPE_LAPLACE,
    SHAPE_INVERSE_ROOT,
    SHAPE_INVERSE,
    SHAPE_MATERN32,
    SHAPE_MATERN52,
    SHAPE_RATIONAL_QUADRATIC
} Shape;

/* A kernel as a function of a base quantity, such as the squared distance. */
typedef struct {
    Base base;
    Shape shape;
    double constant;
    int64_t degree;
} Profile;

/* Points in a panel: a group stored feature by feature, so that one load serves many columns. */
int64_t TYPED(panel_width)(void);

/* Fills `panels`, which holds `count` rounded up to whole panels times `features` values. */
void TYPED(pack_panels)(const Points *points, real *panels);

void TYPED(fill_tile)(const Points *rows, const Points *columns, const Tile *tile,
                      const Profile *profile, real *out, int64_t stride);

/* Adds the tile times alpha to `out`, which has `outputs` values for each of the tile's rows.
 * `alpha` has `outputs` rows, `stride` apart, with a value for each of the tile's columns. */
void TYPED(multiply_tile)(const Points *rows, const Points *columns, const Tile *tile,
                          const Profile *profile, const real *alpha, int64_t stride,
                          int64_t outputs, double *out);

/* Writes the profile of each base quantity, and its derivative unless `slopes` is NULL. */
void TYPED(apply_profile)(const Profile *profile, const real *bases, int64_t count, real *values,
                          real *slopes);
