#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string_view>

#include "base/files.h"

namespace podemu {

namespace v1 {
class Order;
class Piece;
}  // namespace v1

// A driver's orders, and the data of its calls, in a folder that outlives the lead. It need not
// outlive the host, so nothing is synced. All of this throws std::system_error.
class OrderLog {
 public:
  explicit OrderLog(std::filesystem::path folder);

  // Before anything is appended. What a killed lead wrote only half of is dropped.
  void replay(const std::function<void(const v1::Order&)>& obey);
  void append(const v1::Order& order);

  // The call's data then end with this piece.
  void write_data(const v1::Piece& piece) const;
  std::shared_ptr<const std::string_view> data_of(int64_t call) const;
  void forget_data(int64_t call) const;

 private:
  std::filesystem::path data_file(int64_t call) const;

  std::filesystem::path folder_;
  Descriptor orders_;
  int64_t size_ = 0;
};

}  // namespace podemu
