/* What Python calls in elefant-opt. */
#pragma once
#include <elefant/simd.h>
