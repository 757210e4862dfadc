#include "ici/transport/mpi_world.h"

#include <dlfcn.h>
#include <mpi.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/errors.h"
#include "base/host.h"
#include "base/log.h"
#include "base/text.h"
#include "chip/host_buffer.h"
#include "ici/transport/deadline.h"
#include "ici/transport/mpi_messages.h"

namespace podemu {
namespace {

using namespace std::chrono_literals;

// The user's own settings win.
void choose_mpi_defaults() {
  if (launch_rank().is_on_one_host) {
    // Probing for network hardware would take most of the start-up time.
    setenv("OMPI_MCA_pml", "ob1", 0);
    setenv("OMPI_MCA_btl", "self,vader", 0);
    setenv("HWLOC_COMPONENTS", "-linuxio,-pci", 0);
    setenv("HWLOC_PLUGINS_PATH", "", 0);
  } else {
    // MPI cannot see that its hosts may be containers on the same few cores. See Meeting.
    setenv("OMPI_MCA_mpi_yield_when_idle", "1", 0);
  }
  setenv("OMPI_MCA_osc", "sm", 0);
  // Containers often forbid reading another process's memory. These are Open MPI 4's name and 5's.
  setenv("OMPI_MCA_btl_vader_single_copy_mechanism", "none", 0);
  setenv("OMPI_MCA_smsc", "^cma", 0);
}

// A call that all processes make together, and in which MPI waits by spinning. Only there should it
// give up the core when it is idle: between hosts, each empty poll would cost the chips their turn.
class Meeting {
 public:
  Meeting(const World& world, std::chrono::milliseconds limit, std::string complaint)
      : world_(world), deadline_(limit, std::move(complaint)) {
    let_mpi_yield(true);
  }
  ~Meeting() {
    if (world_.spans_hosts()) let_mpi_yield(false);
  }

 private:
  // Open MPI 4 and 5 export this, though no header has it. Without it, jobs are only slower.
  static void let_mpi_yield(bool yields) {
    static const auto set =
        reinterpret_cast<bool (*)(bool)>(dlsym(RTLD_DEFAULT, "opal_progress_set_yield_when_idle"));
    if (set != nullptr) set(yields);
  }

  const World& world_;
  Deadline deadline_;
};

// What a process tells all others, in a form that no version changes.
struct Introduction {
  int32_t host = 0;
  std::array<char, 32> cores{};
  std::array<char, 68> host_name{};
  std::array<char, 24> build{};  // From the first process of each host.
};

class MpiWorld final : public World {
 public:
  explicit MpiWorld(std::chrono::milliseconds patience) : patience_(patience) {
    const Meeting meeting = meet_to("start");
    choose_mpi_defaults();
    keep_freed_memory();
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_size(MPI_COMM_WORLD, &processes_);
    if (processes_ != launch_rank().processes) {
      MPI_Finalize();
      throw BadInput(
          "{} processes were started, but MPI joined only {}; start podemu with Open "
          "MPI's mpirun, of the version that `podemu doctor` names, or srun --mpi=pmix",
          launch_rank().processes, processes_);
    }
    messages_ = std::make_unique<MpiMessages>();
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, process_, MPI_INFO_NULL, &host_);
    int count = 0;
    MPI_Comm_size(host_, &count);
    neighbours_.resize(count);
    MPI_Allgather(&process_, 1, MPI_INT, neighbours_.data(), 1, MPI_INT, host_);
    meet_other_hosts();

    for (std::byte* memory : share({sizeof(Porch)}, porch_window_)) {
      porches_.push_back(reinterpret_cast<Porch*>(memory));
    }
    new (porches_[process_]) Porch();
    MPI_Barrier(host_);
  }

  ~MpiWorld() override {
    const Meeting meeting = meet_to("finish");
    messages_->drain();
    if (arena_window_ != MPI_WIN_NULL) MPI_Win_free(&arena_window_);
    MPI_Win_free(&porch_window_);
    MPI_Finalize();
  }

  int process() const override { return process_; }
  int processes() const override { return processes_; }
  const std::vector<int>& neighbours() const override { return neighbours_; }
  const std::vector<int>& rivals() const override { return rivals_; }
  const std::vector<int>& hosts() const override { return hosts_; }
  std::string host_name(int process) const override { return others_[process].host_name.data(); }
  Doorbell* doorbell(int process) const override {
    return porches_[process] == nullptr ? nullptr : &porches_[process]->doorbell;
  }

  void send(Message message) override {
    Porch* porch = porches_[message.process];
    messages_->send(std::move(message));
    if (porch == nullptr) return;
    ++porch->messages_sent;
    porch->doorbell.ring();
  }

  void poll() override {
    while (spans_hosts() || neighbour_has_sent()) {
      const std::optional<int> sender = messages_->accept();
      if (!sender) break;
      if (porches_[*sender] != nullptr) ++messages_from_neighbours_;
    }
    messages_->advance();
  }

  std::optional<Message> receive() override { return messages_->take_whole(); }

  // MPI moves data only while both ends call it. The longer the silence, the rarer the calls.
  std::chrono::nanoseconds time_to_next_poll() const override {
    const bool is_busy = neighbour_has_sent() || messages_->is_transferring();
    if (!is_busy && !spans_hosts()) return std::chrono::nanoseconds::max();
    const auto silence = MpiMessages::Clock::now() - messages_->last_activity();
    // A process with a core of its own can spare it for a while. Others' polls add up.
    if (silence < 2ms && crowding_ == 1) return 0ns;
    const std::chrono::nanoseconds longest = is_busy ? 200us : 20ms;
    return std::max<std::chrono::nanoseconds>(std::min(silence / 16, longest), 4us * crowding_);
  }

  int minimum(int value) override {
    const Meeting meeting = meet_to("agree on a setting");
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    return value;
  }

  std::vector<std::byte*> allocate_arenas(Bytes size) override {
    const Meeting meeting = meet_to("allocate buffers");
    if (arena_window_ != MPI_WIN_NULL) MPI_Win_free(&arena_window_);
    private_arena_ = {};
    int64_t wanted = size.count;
    MPI_Allreduce(MPI_IN_PLACE, &wanted, 1, MPI_INT64_T, MPI_SUM, host_);
    // Touching more shared memory than there is kills the process. Half stays free for MPI's own.
    int fits = wanted <= free_shared_memory().count / 2 ? 1 : 0;
    MPI_Allreduce(MPI_IN_PLACE, &fits, 1, MPI_INT, MPI_MIN, host_);
    if (fits != 0) return share(size, arena_window_);

    if (process_ == neighbours_.front()) {
      log("/dev/shm has no room for {} of buffers, so chips copy them through MPI, which is slower",
          to_string(Bytes{wanted}));
    }
    std::vector<std::byte*> arenas(processes_);
    arenas[process_] = private_arena_.at_least(size);
    return arenas;
  }

 private:
  // MPI waits by spinning. Counting what was sent lets a process sleep until there is something.
  struct Porch {
    Doorbell doorbell;
    std::atomic<int64_t> messages_sent = 0;
  };

  Meeting meet_to(std::string_view task) const {
    // On a crowded host each process adds to the wait.
    const auto limit = patience_ + std::chrono::milliseconds(500) * launch_rank().processes;
    return {*this, limit,
            fmt::format("process {} on {} waited {} s for the other processes to {}; see "
                        "with `podemu doctor` that all "
                        "hosts can reach each other, or raise --hang-timeout",
                        process_, podemu::host_name(), limit.count() / 1000, task)};
  }

  // Commands between processes have no version, so all must be one program.
  void meet_other_hosts() {
    Introduction own{neighbours_.front()};
    podemu::host_name().copy(own.host_name.data(), own.host_name.size() - 1);
    if (spans_hosts()) name_of_cores().copy(own.cores.data(), own.cores.size());
    if (spans_hosts() && own.host == process_)
      build_name().copy(own.build.data(), own.build.size() - 1);
    others_.assign(processes_, own);
    if (spans_hosts())
      MPI_Allgather(&own, sizeof own, MPI_BYTE, others_.data(), sizeof own, MPI_BYTE,
                    MPI_COMM_WORLD);
    for (const Introduction& other : others_) {
      hosts_.push_back(other.host);
      if (others_[other.host].build == others_[0].build) continue;
      MPI_Finalize();
      throw BadInput("{} has podemu {}, and {} has {}; install the same build on every host",
                     host_name(0), others_[0].build.data(), host_name(other.host),
                     others_[other.host].build.data());
    }
    for (int other = 0; other < processes_; ++other) {
      if (is_near(other) || others_[other].cores == own.cores) rivals_.push_back(other);
    }
    if (spans_hosts())
      crowding_ = static_cast<int>(std::ssize(rivals_) + usable_cores() - 1) / usable_cores();
  }

  bool neighbour_has_sent() const {
    return porches_[process_]->messages_sent > messages_from_neighbours_;
  }

  std::vector<std::byte*> share(Bytes size, MPI_Win& window) {
    void* own = nullptr;
    MPI_Win_allocate_shared(size.count + kBufferAlignment, 1, MPI_INFO_NULL, host_, &own, &window);
    std::vector<std::byte*> memory(processes_);
    for (int neighbour = 0; neighbour < std::ssize(neighbours_); ++neighbour) {
      MPI_Aint bytes = 0;
      int unit = 0;
      void* base = nullptr;
      MPI_Win_shared_query(window, neighbour, &bytes, &unit, &base);
      auto room = static_cast<size_t>(bytes);
      memory[neighbours_[neighbour]] =
          static_cast<std::byte*>(std::align(kBufferAlignment, 0, base, room));
    }
    return memory;
  }

  std::chrono::milliseconds patience_;
  int process_ = launch_rank().process;
  int processes_ = 0;
  MPI_Comm host_ = MPI_COMM_NULL;
  std::vector<int> neighbours_;
  std::vector<int> hosts_;
  std::vector<int> rivals_;
  int crowding_ = 1;                  // Processes for each core, where they have to poll.
  std::vector<Introduction> others_;  // By process.
  MPI_Win porch_window_ = MPI_WIN_NULL;
  MPI_Win arena_window_ = MPI_WIN_NULL;
  std::vector<Porch*> porches_;
  HostBuffer private_arena_;
  std::unique_ptr<MpiMessages> messages_;
  int64_t messages_from_neighbours_ = 0;
};

}  // namespace

std::unique_ptr<World> join_mpi_world(std::chrono::milliseconds patience) {
  return std::make_unique<MpiWorld>(patience);
}

std::string mpi_library() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  return std::string(split(text.data(), ',')[0]);
}

}  // namespace podemu
