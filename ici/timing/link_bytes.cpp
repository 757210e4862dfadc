#include "ici/timing/link_bytes.h"

#include <algorithm>
#include <numeric>

namespace podemu {

void LinkBytes::add(const LinkBytes& other, int64_t times) {
  for (size_t link = 0; link < counts.size(); ++link) counts[link] += other.counts[link] * times;
}

Link LinkBytes::busiest() const {
  return Link::at(static_cast<int>(std::ranges::max_element(counts) - counts.begin()));
}

Int128 LinkBytes::total() const { return std::accumulate(counts.begin(), counts.end(), Int128{0}); }

}  // namespace podemu
