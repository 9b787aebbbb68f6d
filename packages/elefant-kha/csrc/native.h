/* What Python calls in elefant-kha. */
#pragma once
#include <elefant/simd.h>
