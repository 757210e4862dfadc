#pragma once

#include <string_view>

#include "chip/tensor.h"

namespace podemu::hlo {

// What stands between a constant's parentheses. Throws BadInput.
Tensor read_literal(std::string_view text, const Shape& shape);

}  // namespace podemu::hlo
