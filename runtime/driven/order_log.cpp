#include "runtime/driven/order_log.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <google/protobuf/io/zero_copy_stream_impl.h>
#include <google/protobuf/util/delimited_message_util.h>
#include <unistd.h>

#include <sstream>

#include "chips.pb.h"

namespace podemu {
namespace {

namespace fs = std::filesystem;
namespace protobuf = google::protobuf;

constexpr const char* kOrders = "orders";

// The file then ends there.
void write_at(const Descriptor& file, int64_t offset, std::string_view bytes,
              const fs::path& folder) {
  const auto checked = [&](int64_t result) {
    if (result >= 0) return result;
    throw std::system_error(errno, std::generic_category(),
                            "the job's calls cannot be logged in " + folder.string());
  };
  while (!bytes.empty()) {
    const int64_t written = checked(pwrite(file.number(), bytes.data(), bytes.size(), offset));
    bytes.remove_prefix(written);
    offset += written;
  }
  checked(ftruncate(file.number(), offset));
}

}  // namespace

OrderLog::OrderLog(fs::path folder) : folder_(std::move(folder)) {
  fs::create_directories(folder_);
  orders_ = Descriptor(folder_ / kOrders, O_RDWR | O_CREAT);
}

void OrderLog::replay(const std::function<void(const v1::Order&)>& obey) {
  protobuf::io::FileInputStream stream(orders_.number());
  for (v1::Order order; protobuf::util::ParseDelimitedFromZeroCopyStream(&order, &stream, nullptr);
       order.Clear()) {
    size_ = stream.ByteCount();
    obey(order);
  }
  write_at(orders_, size_, {}, folder_);
}

void OrderLog::append(const v1::Order& order) {
  std::ostringstream bytes;
  protobuf::util::SerializeDelimitedToOstream(order, &bytes);
  write_at(orders_, size_, bytes.view(), folder_);
  size_ += std::ssize(bytes.view());
}

fs::path OrderLog::data_file(int64_t call) const { return folder_ / fmt::format("data-{}", call); }

void OrderLog::write_data(const v1::Piece& piece) const {
  write_at(Descriptor(data_file(piece.call()), O_WRONLY | O_CREAT), piece.offset(), piece.data(),
           folder_);
}

std::shared_ptr<const std::string_view> OrderLog::data_of(int64_t call) const {
  return map_file(data_file(call));
}

void OrderLog::forget_data(int64_t call) const { fs::remove(data_file(call)); }

}  // namespace podemu
