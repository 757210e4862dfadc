#pragma once

#include "runtime/program/program.h"

// What a TPU's compiler would still do to the partitioner's output. Whoever uses the builder makes
// these choices by hand, so only imported programs get them.

namespace podemu::hlo {

// Moves conversions, transposes and slices across collectives and products, so that less travels.
// No value changes.
Program rearrange(const Program& program);

// XLA prints one result's work after another's, which would keep all activations until the first
// layer's gradient is done. This lets work that frees an array follow as soon as it can.
Program reorder(const Program& program);

}  // namespace podemu::hlo
