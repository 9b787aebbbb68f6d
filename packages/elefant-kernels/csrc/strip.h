/* A strip: the base quantities of a few rows against some columns, small enough for L1. */
#pragma once
#include "native.h"

enum {
    /* HEIGHT x PANEL_VECTORS sums stay in registers. */
    HEIGHT = 6,
    PANEL_VECTORS = VECTOR_BYTES == 64 ? 4 : 2,
    PANEL = PANEL_VECTORS * LANES,
    STRIP_CAPACITY = 3072
};

typedef struct {
    int64_t row;
    int64_t height;
    int64_t column; /* a multiple of PANEL */
    int64_t width;  /* a multiple of PANEL, so it may reach into the padding */
    _Alignas(64) real values[STRIP_CAPACITY];
} Strip;

void TYPED(compute_strip)(const Points *rows, const Points *columns, Base base, Strip *strip);
