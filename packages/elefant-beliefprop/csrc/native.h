/* What Python calls in elefant-beliefprop. */
#pragma once
#include <elefant/simd.h>
