/* What Python calls in elefant-hsic. */
#pragma once
#include <elefant/simd.h>
