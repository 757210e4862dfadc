#include "ici/routing/path_book.h"

namespace podemu {

PathBook::Id PathBook::extended(Id path, Port port) {
  if (longer_.empty()) {
    longer_.resize(nodes_.size());
    for (Id id = 1; id < std::ssize(nodes_); ++id)
      longer_[nodes_[id].shorter][nodes_[id].last] = id;
  }
  if (longer_[path][port] == kEmpty) {
    longer_[path][port] = static_cast<Id>(nodes_.size());
    nodes_.push_back({path, static_cast<uint16_t>(hops(path) + 1), port});
    longer_.emplace_back();
  }
  return longer_[path][port];
}

PathBook::Id PathBook::add(std::span<const Port> path) {
  Id id = kEmpty;
  for (const Port port : path) id = extended(id, port);
  return id;
}

}  // namespace podemu
