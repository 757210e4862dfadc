#pragma once

#include <deque>
#include <mutex>

#include "runtime/course/calls.h"
#include "runtime/driven/driver_function.h"
#include "runtime/driven/order_log.h"
#include "runtime/job/job.h"

namespace podemu {

namespace v1 {
class CallRequest;
}

// All that a driver has asked of a job: its functions, its calls, and the arrays that those make
// and use up. It holds no values. Any thread may use it, unless a function says otherwise.
class Script final : public Calls {
 public:
  // Takes up what an earlier lead has logged in that folder. `job` must outlive this.
  Script(const Job& job, const std::filesystem::path& folder);

  // As chips.proto has them. One that was made before changes nothing, and neither does one that
  // throws BadInput. Only the lead's thread may load.
  const DriverFunction& load(const v1::LoadRequest& request, const std::vector<HostShare>& hosts);
  void upload(const v1::Piece& piece);
  void add(const v1::CallRequest& request);

  int64_t known() const override;
  Call call(int64_t number, const std::shared_ptr<const Stage>& base) override;
  std::vector<IdCounts> count_ids(int64_t number) override;
  int64_t first_of(int64_t step) const override;
  // Their `parameter` is their place in the list, which is in the order of `arrays_before`.
  std::shared_ptr<const Holdings> holdings_before(int64_t number) const override;

  struct Entry {
    DriverFunction* function = nullptr;
    std::vector<int64_t> arguments;  // As in a request.
    std::vector<int64_t> frees;
    int64_t first_array = 0;  // That it makes.
    Bytes data_size;
    Bytes hbm_peak;
    bool ends_step = true;
  };
  // It never changes or moves.
  const Entry& entry(int64_t number) const;
  std::vector<int64_t> arrays_before(int64_t number) const;
  // Throws BadInput unless the array is there after all calls so far.
  const StateArray& layout_of(int64_t array) const;
  std::shared_ptr<const std::string_view> data_of(int64_t number) const {
    return log_.data_of(number);
  }
  // But for the ids, from which a new lead prices all calls again. For the lead's thread.
  void forget_data_before(int64_t number);

  // Fills in what depends on the functions, for the calls that took those times. For the lead's
  // thread.
  void describe(const std::vector<Picoseconds>& times, const std::shared_ptr<const Stage>& base,
                Report& report);

 private:
  struct Array {
    const ArrayLayout* layout = nullptr;
    int64_t last_call = std::numeric_limits<int64_t>::max();  // That frees it or takes it over.
  };

  bool is_live(int64_t array) const;
  void require_live(int64_t array) const;
  Entry checked(const v1::CallRequest& request);
  void enter(Entry entry);
  IdCounts count_logged_ids(int64_t number, const DriverFunction& function) const;

  const Job& job_;
  OrderLog log_;
  ArrayLayouts layouts_;
  mutable std::recursive_mutex mutex_;
  std::deque<DriverFunction> functions_{1};
  std::deque<Entry> entries_;
  std::deque<Array> arrays_{1};  // There is no array 0.
  std::vector<int64_t> step_starts_{0};
  std::map<int64_t, IdCounts> counted_;  // By call, from its check until it is first made.
  int64_t forgotten_ = 0;
  Bytes live_size_;  // On a chip.
};

}  // namespace podemu
