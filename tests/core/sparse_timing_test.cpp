#include <fmt/format.h>
#include <unistd.h>

#include <map>
#include <ranges>
#include <set>

#include "../simulator/simulated_job.h"
#include "chip/sparse/sparse_cost.h"
#include "ici/slice.h"
#include "runtime/program/embeddings.h"
#include "runtime/workloads/dlrm/dlrm.h"
#include "runtime/workloads/dlrm/zipf.h"
#include "support.h"

namespace podemu::test {
namespace {

namespace fs = std::filesystem;
using IdAt = std::function<int64_t(int64_t)>;

// Bags of one id, which follows from its place in the slice's batch.
std::vector<Tensor> bags_of(const TableLayout& layout, int chip, const IdAt& id_at) {
  BagWriter writer(layout);
  for (int64_t bag = 0; bag < layout.bags(); ++bag)
    writer.add(std::array{id_at(chip * layout.bags() + bag)});
  return writer.finish();
}

IdCounts counts_of(const TableLayout& layout, const IdAt& id_at, const Hardware& hardware = {}) {
  std::vector<std::vector<Tensor>> tensors(layout.chips());
  std::vector<BagArrays> bags(layout.chips());
  for (int chip = 0; chip < layout.chips(); ++chip) {
    tensors[chip] = bags_of(layout, chip, id_at);
    bags[chip] = BagArrays::of(layout, tensors[chip][0], tensors[chip][1]);
  }
  Workers alone;
  return count_ids(bags, hardware, alone);
}

Report ran(const Job& job) {
  const fs::path folder = fs::temp_directory_path() / fmt::format("podemu-sparse-{}", getpid());
  Processes processes(job, folder);
  while (processes.course().turn(1) != Course::Turn::Done) {
  }
  fs::remove_all(folder);
  return processes.finish();
}

Job dlrm(const std::string& slice, const DlrmConfig& config, const JobOptions& options) {
  const Topology topology = parse_slice(slice);
  return {dlrm_workload(topology, config, 3), topology, options};
}

Hardware assuming(const char* setting) {
  Hardware hardware;
  hardware.assume(setting);
  return hardware;
}

const DlrmConfig kTiny{.tables = 3,
                       .rows = {20, 5'000, 3'000'000'000},
                       .dim = 8,
                       .batch = 256,
                       .bottom_mlp = {4},
                       .top_mlp = {4}};

// A lookup, and beside it a product or a pass through HBM that has no need of it.
double step_seconds(bool has_lookup,
                    const std::function<void(ProgramBuilder&, const Value&)>& dense,
                    EmbeddingUnit unit = EmbeddingUnit::SparseCore) {
  const Embeddings embeddings({.samples = 8192, .tables = {{"table", 1 << 20, 512}}, .unit = unit},
                              1);
  const Shape array{DType::BF16, {4096, 4096}};
  ProgramBuilder start(1);
  start.output(embeddings.create(start));
  start.output(start.filled(array, 1));
  ProgramBuilder step(1);
  const Value tables = embeddings.tables(step);
  const Value x = step.parameter(array);
  const Bags bags = embeddings.bags(step);
  if (has_lookup) step.output(embeddings.lookup(tables, bags).pooled);
  if (dense) dense(step, x);
  const auto batch = [&](int64_t /*step*/, ChipId /*chip*/) {
    return bags_of(embeddings.layout(), 0, std::identity());
  };
  const Job job({.start = start.program(), .step = step.program(), .feed = {batch}},
                parse_slice("1x1x1"), {});
  return to_seconds(job.predict().end.time);
}

}  // namespace

TEST_CASE("ids are counted as sets would count them") {
  constexpr int kChips = 8;
  constexpr int64_t kSamples = 40;
  // The first is counted in a list, and the second by hashing.
  for (const int64_t rows : {int64_t{300}, int64_t{1} << 35}) {
    const TableLayout layout(
        {.samples = kSamples, .tables = {{"table", rows, 12}}, .unit = EmbeddingUnit::Host},
        kChips);
    Dice dice(2);
    const Numbers drawn = dice.whole_numbers(kChips * kSamples, 0, 59);
    const IdAt id_at = [&](int64_t place) {
      return static_cast<int64_t>(drawn[place]) * (rows / 61 | 1);
    };
    std::set<std::pair<int64_t, int64_t>> requests;  // Core, and id.
    std::set<std::pair<int64_t, int64_t>> of_hosts;
    std::set<int64_t> ids;
    std::map<int64_t, int64_t> unmerged;
    for (int64_t place = 0; place < kChips * kSamples; ++place) {
      const int64_t id = id_at(place);
      requests.emplace(place / 10, id);
      if (place / 160 != id % 32 / 16) of_hosts.emplace(place / 160, id);
      ids.insert(id);
      ++unmerged[id % 32];
    }
    std::map<int64_t, int64_t> tiles;
    std::map<std::pair<int64_t, int64_t>, int64_t> cores;
    std::vector<int32_t> pairs(int64_t{kChips} * kChips);
    for (const auto& [core, id] : requests) {
      ++tiles[id % 512];
      ++cores[{core, id % 32}];
      ++pairs[core / 4 * kChips + id % 32 / 4];
    }
    const auto most = [](const auto& counts) {
      return std::ranges::max(counts | std::views::values);
    };
    const int64_t of_first_host = std::ranges::count(of_hosts | std::views::keys, 0);

    const IdCounts counts = counts_of(layout, id_at, assuming("id-limit=1"));
    CHECK(counts.asked.all_rows == requests.size());
    CHECK(counts.updated.all_rows == ids.size());
    CHECK(counts.served.tile.rows == most(tiles));
    CHECK(counts.served.tile.words == 2 * most(tiles));
    CHECK(counts.most_unmerged == most(unmerged));
    CHECK(counts.between_hosts.rows ==
          std::max(of_first_host, std::ssize(of_hosts) - of_first_host));
    CHECK(counts.traffic->ids.counted == pairs);
    CHECK(counts.traffic->passes == most(cores));
  }
}

TEST_CASE("a fetch takes as long as its busiest tile, and less for duplicates") {
  const Hardware v4;
  const TableLayout layout({.samples = 4096, .tables = {{"table", 1 << 24, 128}}}, 2);
  const auto fetch_seconds = [&](const IdAt& id_at) {
    const SparseTime time = sparse_time(v4, layout, SparseStage::Fetch, counts_of(layout, id_at));
    return to_seconds(time.total - v4.time(v4.sparse.issue + v4.hbm.latency));
  };
  // A row is read and written; a tile has one of 64 channels.
  const double row = 512 / 973e9;
  CHECK(fetch_seconds(std::identity()) == doctest::Approx(4096 * 2 * row).epsilon(0.02).scale(0));
  CHECK(fetch_seconds([](int64_t i) { return i * 128; }) ==
        doctest::Approx(8192 * (64 + 4) * row).epsilon(0.02).scale(0));
  CHECK(fetch_seconds([](int64_t i) { return i % 128; }) ==
        doctest::Approx(512 * 2 * row).epsilon(0.02).scale(0));
}

TEST_CASE("SparseCores run beside the TensorCores, and take their share of HBM") {
  const auto product = [](ProgramBuilder& builder, const Value& x) {
    builder.output(matmul(x, x));
  };
  const auto stream = [](ProgramBuilder& builder, const Value& x) { builder.update(x, x + 1); };
  const double lookup = step_seconds(true, {});
  CHECK(step_seconds(true, product) == step_seconds(false, product));
  const double streaming = step_seconds(false, stream);
  CHECK(step_seconds(true, stream) > 1.5 * std::max(lookup, streaming));
  CHECK(step_seconds(true, stream) < lookup + streaming);

  constexpr EmbeddingUnit kShared = EmbeddingUnit::TensorCore;
  CHECK(step_seconds(true, {}, kShared) > lookup);
  CHECK(step_seconds(true, product, kShared) ==
        doctest::Approx(step_seconds(true, {}, kShared) + step_seconds(false, product)).scale(0));
}

TEST_CASE("passes, units and routings change the time and no bit") {
  const Report plain = ran(dlrm("2x2x2", kTiny, {.steps = 2}));
  CHECK(plain.embeddings.value().passes() == 1);
  for (const char* limit : {"id-limit=1", "id-limit=3", "spmem=512"}) {
    const Report split =
        ran(dlrm("2x2x2", kTiny,
                 {.steps = 2, .hardware = assuming(limit), .routing = {.is_balanced = true}}));
    CHECK(split.embeddings.value().passes() > 1);
    CHECK(split.end.time > plain.end.time);
    CHECK(split.run.value().digest == plain.run.value().digest);
  }
  for (const EmbeddingUnit unit : {EmbeddingUnit::TensorCore, EmbeddingUnit::Host}) {
    DlrmConfig config = kTiny;
    config.unit = unit;
    config.rows[2] = 1'000'000;
    const Report other = ran(dlrm("2x2x2", config, {.steps = 2}));
    config.unit = EmbeddingUnit::SparseCore;
    const Report usual = ran(dlrm("2x2x2", config, {.steps = 2}));
    CHECK(other.run.value().digest == usual.run.value().digest);
    CHECK(other.end.time != usual.end.time);
    CHECK((other.link_bytes.total() < usual.link_bytes.total()) == (unit == EmbeddingUnit::Host));
  }
}

TEST_CASE("a fault anywhere in a step with lookups changes no bit") {
  const JobOptions options{.steps = 3, .hardware = assuming("id-limit=4"), .checkpoint_every = 1};
  for (const TableSharding sharding : {TableSharding::Auto, TableSharding::Replicated}) {
    DlrmConfig config = kTiny;
    config.sharding = sharding;
    if (sharding == TableSharding::Replicated) config.rows = {60};
    const Report healthy = ran(dlrm("2x2x2", config, options));
    const Picoseconds second_step = (healthy.end.time + healthy.spent.checkpoints / 2) / 3;
    Bytes resent;
    for (int64_t part = 0; part < 24; ++part) {
      JobOptions faulty = options;
      faulty.recovery = part % 8 == 3 ? Recovery::Standby : Recovery::Auto;
      faulty.faults = {(part % 4 == 3 ? "chip:1,0,1@t=" : "link:0,1,0:+z@t=") +
                       to_exact_string(second_step + healthy.last_step_time * part / 25)};
      CAPTURE(faulty.faults[0]);
      const Report report = ran(dlrm("2x2x2", config, faulty));
      CHECK(report.run.value().digest == healthy.run.value().digest);
      CHECK(report.spent.useful == healthy.spent.useful);
      const bool has_replicas = sharding == TableSharding::Replicated;
      CHECK((report.incidents.at(0).response.kind == "standby") == (has_replicas && part % 8 == 3));
      resent += report.incidents[0].resent;
    }
    CHECK(resent.count > 0);
  }
}

TEST_CASE("predict is within 5% of run, from the distribution alone") {
  using enum TableSharding;
  Dice dice(11);
  for (int trial = 0; trial < 20; ++trial) {
    const std::string slice =
        dice.one_of<std::string>({"1x1x1", "5x1x1-torus", "2x2x4", "3x3x2-torus"});
    const DlrmConfig config{
        .variant = dice.one_of<Recommender>({Recommender::Dlrm, Recommender::WideAndDeep}),
        .tables = dice.between(1, 4),
        .rows = {dice.one_of<int64_t>({7, 900, 30'000, 5'000'000})},
        .dim = dice.one_of<int64_t>({4, 20, 64}),
        .ids_per_sample = dice.between(1, 24),
        .batch = parse_slice(slice).chips() * dice.between(1, 150),
        .sharding = dice.one_of<TableSharding>({Auto, Row, Column, Table}),
        .unit = static_cast<EmbeddingUnit>(trial % 3),
        .optimizer = static_cast<OptimizerKind>(dice.between(0, 2)),
        .zipf = dice.one_of<double>({0, 0.7, 1.05, 2})};
    CAPTURE(trial);
    const Job job = dlrm(slice, config, {.steps = 2});
    const Report report = ran(job);
    CHECK(to_seconds(job.predict().end.time) ==
          doctest::Approx(to_seconds(report.end.time)).epsilon(0.05).scale(0));
    CHECK(job.predict().embeddings.value().deduplication_gain() ==
          doctest::Approx(report.embeddings.value().deduplication_gain()).epsilon(0.1));
  }
}

TEST_CASE("predict foresees the passes that a limit on ids makes") {
  for (const auto& [batch, limit] :
       {std::pair{16, "id-limit=1"}, {2048, "id-limit=5"}, {8192, "id-limit=16"}}) {
    const Job job =
        dlrm("2x2x4", {.tables = 2, .dim = 4, .batch = batch, .bottom_mlp = {4}, .top_mlp = {4}},
             {.steps = 6, .hardware = assuming(limit)});
    CHECK(job.predict().embeddings.value().passes() > 1);
    CHECK(to_seconds(job.predict().end.time) ==
          doctest::Approx(to_seconds(ran(job).end.time)).epsilon(0.05).scale(0));
  }
}

TEST_CASE("generated ids follow Zipf's law, and the distribution that predict is given") {
  constexpr int64_t kRows = 1000;
  constexpr int kDraws = 400'000;
  const ZipfIds zipf(kRows, 1.2);
  std::map<int64_t, double> shares;
  std::mt19937_64 random(1);
  for (int i = 0; i < kDraws; ++i) shares[zipf.draw(random(), 17)] += 1.0 / kDraws;
  CHECK(shares.size() == kRows);
  CHECK(shares.rbegin()->first == kRows - 1);
  double total = 0;
  for (int rank = 1; rank <= kRows; ++rank) total += std::pow(rank, -1.2);
  int rank = 0;
  for (const auto& [id, chance] : zipf.distribution(17, kRows).frequent) {
    CHECK(chance == doctest::Approx(std::pow(++rank, -1.2) / total).epsilon(0.01).scale(0));
    CHECK(std::abs(shares[id] - chance) < 5 * std::sqrt(chance / kDraws));
  }
  CHECK(rank == kRows);
}

}  // namespace podemu::test
