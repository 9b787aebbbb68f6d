/* What Python calls in elefant-bmrm. */
#pragma once
#include <elefant/simd.h>
