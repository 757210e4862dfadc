#include "runtime/exec/commands.h"

#include <cereal/archives/binary.hpp>
#include <cereal/types/array.hpp>
#include <cereal/types/map.hpp>
#include <cereal/types/memory.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/unordered_map.hpp>
#include <cereal/types/variant.hpp>
#include <cereal/types/vector.hpp>

#include <sstream>

// Without these, cereal would write tensors byte by byte, and 128-bit counts not at all.
namespace cereal {

template <class Element>
concept RawElement = std::same_as<Element, std::byte> || std::same_as<Element, podemu::Int128>;

template <RawElement Element>
void save(BinaryOutputArchive& archive, const std::vector<Element>& elements) {
  archive(elements.size(), binary_data(elements.data(), elements.size() * sizeof(Element)));
}

template <RawElement Element>
void load(BinaryInputArchive& archive, std::vector<Element>& elements) {
  size_t size = 0;
  archive(size);
  elements.resize(size);
  archive(binary_data(elements.data(), size * sizeof(Element)));
}

}  // namespace cereal

namespace podemu {
namespace {

std::string encoded(const auto& value) {
  std::ostringstream stream;
  cereal::BinaryOutputArchive archive(stream);
  archive(value);
  return std::move(stream).str();
}

template <class Value>
Value decoded(std::string bytes) {
  std::istringstream stream(std::move(bytes));
  cereal::BinaryInputArchive archive(stream);
  Value value;
  archive(value);
  return value;
}

}  // namespace

std::string encode(const Command& command) { return encoded(command); }
std::string encode(const Reply& reply) { return encoded(reply); }
Command decode_command(std::string bytes) { return decoded<Command>(std::move(bytes)); }
Reply decode_reply(std::string bytes) { return decoded<Reply>(std::move(bytes)); }

}  // namespace podemu
