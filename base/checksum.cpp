#include "base/checksum.h"

#include <fmt/format.h>
#include <xxhash.h>

namespace podemu {

Checksum::Checksum() : state_(XXH3_createState(), XXH3_freeState) {
  XXH3_128bits_reset(state_.get());
}

void Checksum::add(std::string_view piece) {
  XXH3_128bits_update(state_.get(), piece.data(), piece.size());
}

std::string Checksum::text() const {
  const XXH128_hash_t hash = XXH3_128bits_digest(state_.get());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

std::string checksum_of(const std::vector<std::string_view>& pieces) {
  Checksum checksum;
  for (const std::string_view piece : pieces) checksum.add(piece);
  return checksum.text();
}

}  // namespace podemu
