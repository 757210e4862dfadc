#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

struct XXH3_state_s;

namespace podemu {

// XXH3 of 128 bits over pieces in a row, as `xxhsum -H2` prints it.
class Checksum {
 public:
  Checksum();

  void add(std::string_view piece);
  std::string text() const;

 private:
  std::shared_ptr<XXH3_state_s> state_;
};

std::string checksum_of(const std::vector<std::string_view>& pieces);

}  // namespace podemu
