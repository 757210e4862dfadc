#include "runtime/hlo/literal.h"

#include <charconv>
#include <cstring>

#include "base/errors.h"
#include "base/text.h"
#include "chip/vector/elements.h"
#include "runtime/hlo/scanner.h"

namespace podemu::hlo {
namespace {

void read_number(Scanner& in, DType type, std::byte* element) {
  std::string_view text = in.word();
  if (type == DType::Pred && (text == "true" || text == "false")) text = text == "true" ? "1" : "0";
  const auto parse = [&](auto value) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc() || end != text.data() + text.size())
      throw BadInput("'{}' is not a value of {}", excerpt(text), name(type));
    return value;
  };
  if (!is_float(type) && type != DType::Pred) {
    return with_element_type(type, [&](auto value) {
      value = parse(value);
      std::memcpy(element, &value, sizeof value);
    });
  }
  write_element(type, element, parse(0.0));
  if (!text.ends_with("nan") || !in.accept("(")) return;
  in.word();  // Its payload.
  in.expect(")");
}

void read_rows(Scanner& in, size_t dim, Tensor& tensor) {
  const Shape& shape = tensor.shape;
  if (dim == shape.dims.size()) {
    tensor.data.resize(tensor.data.size() + width(shape.type));
    return read_number(in, shape.type, &tensor.data.back() + 1 - width(shape.type));
  }
  int64_t rows = 0;
  in.each("{}", [&] {
    read_rows(in, dim + 1, tensor);
    ++rows;
  });
  if (rows != shape.dims[dim] && shape.elements() > 0)
    throw BadInput("dimension {} of {} is written with {}", dim, to_string(shape),
                   counted(rows, "element"));
}

}  // namespace

Tensor read_literal(std::string_view text, const Shape& shape) {
  if (text.contains("...")) {
    throw BadInput(
        "its values were left out of the text; compile with the option "
        "xla_dump_large_constants=True too");
  }
  Scanner in(text);
  Tensor tensor{shape};
  read_rows(in, 0, tensor);
  in.expect_end();
  return tensor;
}

}  // namespace podemu::hlo
