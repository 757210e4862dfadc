#pragma once

#include <memory>

#include "chip/gpu/gpu.h"

namespace podemu::test {

// A model of a GPU, for hosts that have none. It puts work off until it is waited for, or runs one
// queue ahead of the others, by the dice. So a missing wait gives a wrong value.
std::unique_ptr<Gpu> make_lazy_gpu(uint64_t seed);

}  // namespace podemu::test
