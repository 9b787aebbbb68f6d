/* What Python calls in elefant-gp. */
#pragma once
#include <elefant/simd.h>
