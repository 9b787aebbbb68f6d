/* What Python calls in elefant-covertree. */
#pragma once
#include <elefant/simd.h>
