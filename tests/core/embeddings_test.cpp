#include "runtime/program/embeddings.h"

#include <fmt/format.h>

#include <map>
#include <numeric>

#include "chip/sparse/row_loops.h"
#include "chip/sparse/row_store.h"
#include "ici/slice.h"
#include "runtime/exec/pod.h"
#include "support.h"

namespace podemu::test {
namespace {

struct Bag {
  std::vector<int64_t> ids;
  std::vector<float> weights;
};
using SliceBags = std::vector<std::vector<Bag>>;  // By table, then sample of the whole batch.

// Tables on one chip that has all samples, in doubles, as a textbook has it.
class PlainTables {
 public:
  explicit PlainTables(const EmbeddingSpec& spec) : spec_(spec), whole_(spec, 1) {}

  // By sample, then table, then column.
  Numbers lookup(const SliceBags& bags) {
    Numbers pooled;
    for (size_t sample = 0; sample < bags[0].size(); ++sample) {
      for (int table = 0; table < std::ssize(bags); ++table) {
        const Bag& bag = bags[table][sample];
        Numbers sum(spec_.tables[table].width);
        for (size_t i = 0; i < bag.ids.size(); ++i) {
          for (size_t column = 0; column < sum.size(); ++column)
            sum[column] += share(table, bag, i) * record(table, bag.ids[i])[0][column];
        }
        pooled.insert(pooled.end(), sum.begin(), sum.end());
      }
    }
    return pooled;
  }

  void update(const SliceBags& bags, const Numbers& gradient, double rate, int number) {
    std::map<std::pair<int, int64_t>, Numbers> slopes;
    const double* next = gradient.data();
    for (size_t sample = 0; sample < bags[0].size(); ++sample) {
      for (int table = 0; table < std::ssize(bags); next += spec_.tables[table++].width) {
        const Bag& bag = bags[table][sample];
        for (size_t i = 0; i < bag.ids.size(); ++i) {
          Numbers& slope = slopes[{table, bag.ids[i]}];
          slope.resize(spec_.tables[table].width);
          for (size_t column = 0; column < slope.size(); ++column)
            slope[column] += share(table, bag, i) * next[column];
        }
      }
    }
    for (const auto& [row, slope] : slopes)
      descend(record(row.first, row.second), slope, rate, number);
  }

  // The values, and two arrays of state.
  using Record = std::array<Numbers, 3>;
  std::map<std::pair<int, int64_t>, Record> records;

 private:
  Record& record(int table, int64_t id) {
    Record& found = records[{table, id}];
    if (!found[0].empty()) return found;
    std::vector<float> first(spec_.tables[table].width);
    write_first_values(row_loops(), whole_, key_of(table, id), first.data());
    return found = {Numbers(first.begin(), first.end()), Numbers(first.size()),
                    Numbers(first.size())};
  }

  double share(int table, const Bag& bag, size_t i) const {
    const auto weight = [&](size_t entry) -> double {
      return bag.weights.empty() ? 1 : bag.weights[entry];
    };
    double sum = 0;
    double squares = 0;
    for (size_t entry = 0; entry < bag.ids.size(); ++entry) {
      sum += weight(entry);
      squares += weight(entry) * weight(entry);
    }
    const double divisor =
        std::array{1.0, sum, std::sqrt(squares)}[static_cast<size_t>(spec_.tables[table].combiner)];
    return divisor == 0 ? 0 : weight(i) / divisor;
  }

  void descend(Record& record, const Numbers& slope, double rate, int number) const {
    const auto [kind, first_decay, second_decay, epsilon] = spec_.optimizer;
    auto& [values, first, second] = record;
    for (size_t i = 0; i < slope.size(); ++i) {
      if (kind == OptimizerKind::Sgd) {
        values[i] -= rate * slope[i];
      } else if (kind == OptimizerKind::Adagrad) {
        first[i] += slope[i] * slope[i];
        values[i] -= rate * slope[i] / (std::sqrt(first[i]) + epsilon);
      } else {
        first[i] = first_decay * first[i] + (1 - first_decay) * slope[i];
        second[i] = second_decay * second[i] + (1 - second_decay) * slope[i] * slope[i];
        values[i] -= rate * std::sqrt(1 - std::pow(second_decay, number)) /
                     (1 - std::pow(first_decay, number)) * first[i] /
                     (std::sqrt(second[i]) + epsilon);
      }
    }
  }

  EmbeddingSpec spec_;
  TableLayout whole_;
};

enum class Mood : uint8_t { Ragged, AllEqual, Empty };

// Ids come from both ends of a table, so that they meet again, and are large where it is.
SliceBags any_bags(Dice& dice, const EmbeddingSpec& spec, int chips, Mood mood, bool is_weighted) {
  SliceBags bags;
  for (const TableSpec& table : spec.tables) {
    for (Bag& bag : bags.emplace_back(spec.samples * chips)) {
      for (int64_t count = mood == Mood::Empty ? 0 : dice.between(0, table.ids_per_sample);
           count > 0; --count) {
        const int64_t near =
            mood == Mood::AllEqual ? 0 : dice.between(0, std::min<int64_t>(table.rows - 1, 40));
        bag.ids.push_back(mood == Mood::Ragged && dice.between(0, 1) == 0 ? near
                                                                          : table.rows - 1 - near);
        if (is_weighted) bag.weights.push_back(static_cast<float>(dice.between(0, 4)) / 2);
      }
    }
  }
  return bags;
}

// A lookup and its update, with a gradient that is given.
class OnPod {
 public:
  OnPod(const std::string& slice, const EmbeddingSpec& spec, bool is_weighted)
      : topology_(parse_slice(slice)),
        embeddings_(spec, topology_.chips()),
        is_weighted_(is_weighted),
        world_(join_world({})),
        pod_(*world_, topology_) {
    ProgramBuilder start(chips());
    start.output(embeddings_.create(start));
    tables_ = pod_.execute(pod_.load(start.program()), {})[0];
    ProgramBuilder step(chips());
    const Value tables = embeddings_.tables(step);
    const Lookup lookup = embeddings_.lookup(tables, embeddings_.bags(step, is_weighted));
    pooled_ = lookup.pooled.shape;
    step.output(lookup.pooled);
    const Value gradient = step.parameter(pooled_);
    embeddings_.update(lookup, gradient, kRate, step.parameter({DType::U32, {}}));
    program_ = pod_.load(step.program());
  }

  static constexpr double kRate = 0.1;

  int chips() const { return topology_.chips(); }
  const TableLayout& layout() const { return embeddings_.layout(); }
  RowStore store(int chip) { return RowStore::from_bytes(pod_.get(tables_, {chip}).data); }

  Numbers step(const SliceBags& bags, const Numbers& gradient, int number) {
    std::vector<std::vector<Tensor>> arguments(is_weighted_ ? 5 : 4);
    const int64_t samples = layout().spec().samples;
    for (int chip = 0; chip < chips(); ++chip) {
      BagWriter writer(layout(), is_weighted_);
      for (const std::vector<Bag>& table : bags) {
        for (const Bag& bag : std::span(table).subspan(chip * samples, samples))
          writer.add(bag.ids, bag.weights);
      }
      std::vector<Tensor> own = writer.finish();
      const auto first = gradient.begin() + chip * pooled_.elements();
      own.push_back(Tensor::of(pooled_, {first, first + pooled_.elements()}));
      own.push_back(Tensor::of({DType::U32, {}}, {static_cast<double>(number)}));
      for (size_t i = 0; i < own.size(); ++i) arguments[i].push_back(own[i]);
    }
    std::vector<Handle> handles{tables_};
    for (const std::vector<Tensor>& values : arguments) handles.push_back(pod_.put(values));
    const Handle result = pod_.execute(program_, handles)[0];
    Numbers pooled;
    for (int chip = 0; chip < chips(); ++chip) {
      const Numbers own = pod_.get(result, {chip}).values();
      pooled.insert(pooled.end(), own.begin(), own.end());
    }
    return pooled;
  }

 private:
  Topology topology_;
  Embeddings embeddings_;
  bool is_weighted_;
  std::unique_ptr<World> world_;
  Pod pod_;
  Handle tables_;
  Shape pooled_;
  int program_ = 0;
};

void check_records(OnPod& pod, const PlainTables& plain) {
  const TableLayout& layout = pod.layout();
  std::map<std::pair<int, int64_t>, int64_t> columns_held;
  double worst = 0;
  for (int chip = 0; chip < pod.chips(); ++chip) {
    pod.store(chip).for_each([&](RowKey key, std::span<const float> record) {
      const TableShard& shard = layout.shards()[shard_of(key)];
      const PlainTables::Record& wanted = plain.records.at({shard.table, id_of(key)});
      for (int64_t i = 0; i < std::ssize(record); ++i) {
        const double value = wanted[i / shard.width][shard.first_column + i % shard.width];
        worst = std::max(worst, largest_difference({record[i]}, {value}) / (1 + std::abs(value)));
      }
      columns_held[{shard.table, id_of(key)}] += shard.width;
    });
  }
  CHECK(worst < 2e-5);
  CHECK(std::ranges::all_of(plain.records, [&](const auto& entry) {
    const TableSpec& table = layout.spec().tables[entry.first.first];
    return columns_held[entry.first] ==
           table.width * (table.sharding == TableSharding::Replicated ? pod.chips() : 1);
  }));
}

EmbeddingSpec awkward_tables(Dice& dice, TableSharding sharding, OptimizerKind optimizer) {
  // An epsilon this large keeps a gradient near zero from magnifying its rounding.
  EmbeddingSpec spec{.samples = dice.one_of<int64_t>({1, 3, 9}),
                     .optimizer = {optimizer, 0.8, 0.95, 0.01},
                     .seed = 5};
  const int64_t huge = sharding == TableSharding::Replicated ? 700 : (int64_t{1} << 33) + 5;
  for (const auto& [rows, width] : {std::pair<int64_t, int64_t>{1, 24},
                                    {3, 1},
                                    {50, 7},
                                    {huge, 16},
                                    {1000, 133},
                                    {huge / 4, 2}}) {
    spec.tables.push_back({fmt::format("table {}", spec.tables.size()), rows, width,
                           dice.between(1, 6), static_cast<BagCombiner>(spec.tables.size() % 3),
                           sharding, 0.5});
  }
  return spec;
}

Lookup small_lookup(ProgramBuilder& builder, const Embeddings& embeddings) {
  const Value tables = embeddings.tables(builder);
  return embeddings.lookup(tables, embeddings.bags(builder));
}

const EmbeddingSpec kSmall{.samples = 4, .tables = {{"words", 100, 8, 2}, {"films", 10, 8, 2}}};

}  // namespace

TEST_SUITE("numerics") {
  TEST_CASE("lookups and updates match plain tables under every sharding, combiner and optimizer") {
    using enum TableSharding;
    Dice dice(6);
    for (const std::string slice : {"1x1x1", "3x1x1-torus", "2x2x2"}) {
      for (const TableSharding sharding : {Auto, Row, Column, Table, Replicated}) {
        for (const auto optimizer :
             {OptimizerKind::Sgd, OptimizerKind::Adagrad, OptimizerKind::Adam}) {
          const EmbeddingSpec spec = awkward_tables(dice, sharding, optimizer);
          const bool is_weighted = dice.between(0, 1) == 1;
          CAPTURE(fmt::format("{} {} {} {}", slice, name(sharding), name(optimizer), is_weighted));
          OnPod pod(slice, spec, is_weighted);
          PlainTables plain(spec);
          int number = 0;
          for (const Mood mood : {Mood::Ragged, Mood::AllEqual, Mood::Empty, Mood::Ragged}) {
            const SliceBags bags = any_bags(dice, spec, pod.chips(), mood, is_weighted);
            const Numbers wanted = plain.lookup(bags);
            const Numbers gradient = dice.reals(std::ssize(wanted));
            CHECK(largest_difference(pod.step(bags, gradient, ++number), wanted) < 1e-4);
            plain.update(bags, gradient, OnPod::kRate, number);
          }
          check_records(pod, plain);
        }
      }
    }
  }
}

TEST_CASE("batches that take many tasks and portions match plain tables") {
  Dice dice(7);
  for (const std::string slice : {"1x1x1", "1x1x2"}) {
    for (const auto optimizer : {OptimizerKind::Sgd, OptimizerKind::Adam}) {
      const EmbeddingSpec spec{.samples = 1500,
                               .tables = {{"hashed", int64_t{1} << 32, 5, 8},
                                          {"spread", 20'000, 70, 4},
                                          {"replicated", 3000, 3, 4}},
                               .optimizer = {optimizer, 0.9, 0.99, 0.01}};
      OnPod pod(slice, spec, false);
      PlainTables plain(spec);
      for (int number = 1; number <= 2; ++number) {
        SliceBags bags = any_bags(dice, spec, pod.chips(), Mood::Ragged, false);
        for (size_t table = 0; table < bags.size(); ++table) {
          for (Bag& bag : bags[table]) {
            for (int64_t& id : bag.ids)
              id = dice.between(0, 2999) * (spec.tables[table].rows / 3000);
          }
        }
        const Numbers wanted = plain.lookup(bags);
        const Numbers gradient = dice.reals(std::ssize(wanted));
        CHECK(largest_difference(pod.step(bags, gradient, number), wanted) < 1e-4);
        plain.update(bags, gradient, OnPod::kRate, number);
      }
      check_records(pod, plain);
    }
  }
}

TEST_CASE("first values have the table's deviation, and differ by seed, table, row and column") {
  Numbers values;
  for (const uint64_t seed : {0, 1}) {
    const TableLayout layout(
        {.tables = {{.name = "a", .rows = 1 << 20, .width = 50, .deviation = 2},
                    {.name = "b", .rows = 1 << 20, .width = 50, .deviation = 2}},
         .seed = seed},
        1);
    std::vector<float> row(50);
    for (int64_t i = 0; i < 200; ++i) {
      write_first_values(row_loops(), layout, key_of(static_cast<int>(i % 2), i / 2), row.data());
      values.insert(values.end(), row.begin(), row.end());
    }
  }
  const auto mean_product = [&](size_t lag) {
    return std::inner_product(values.begin() + static_cast<int64_t>(lag), values.end(),
                              values.begin(), 0.0) /
           static_cast<double>(values.size() - lag);
  };
  CHECK(mean_product(0) == doctest::Approx(4).epsilon(0.03));
  for (const size_t lag : {1, 50, 100, 10'000}) CHECK(std::abs(mean_product(lag)) < 0.15);
}

TEST_CASE("an id out of range names its table and sample, and changes no row") {
  Dice dice(1);
  OnPod pod("1x1x2", kSmall, false);
  for (const int64_t id : {int64_t{10}, int64_t{-1}, int64_t{1} << 32}) {
    SliceBags bags = any_bags(dice, kSmall, 2, Mood::Ragged, false);
    bags[1][5].ids.clear();
    bags[1][6].ids = {id, 0};
    CHECK(mentions(complaint_of([&] { pod.step(bags, dice.reals(128), 1); }),
                   fmt::format("sample 6 (number 2 on chip 1) asks table 'films' for id {},", id)));
  }
  CHECK(pod.store(0).hash() == 0);
}

TEST_CASE("small tables are replicated, and the others spread as widely as they can be") {
  const TableLayout layout(
      {.samples = 2, .tables = {{"tiny", 2, 64}, {"flat", 9, 64}, {"large", 1'000'000, 64}}}, 64);
  CHECK(layout.spec().tables[0].sharding == TableSharding::Replicated);
  CHECK(layout.spec().tables[1].sharding == TableSharding::Column);
  CHECK(layout.spec().tables[2].sharding == TableSharding::Row);
  CHECK(layout.fullest_chip().table_floats == 2 * 64 + 9 * 8 + 15'628 * 64);
}

TEST_CASE("misused tables and bags are refused with the cause") {
  const Embeddings embeddings(kSmall, 2);
  const auto complaint = [&](const std::function<void(ProgramBuilder&, const Lookup&)>& misuse) {
    ProgramBuilder builder(2);
    return complaint_of([&] { misuse(builder, small_lookup(builder, embeddings)); });
  };
  CHECK(mentions(complaint([](ProgramBuilder&, const Lookup& it) { it.tables + 1; }), "no array"));
  CHECK(mentions(
      complaint([](ProgramBuilder& builder, const Lookup& it) { builder.output(it.tables); }),
      "only for embedding ops"));
  CHECK(mentions(complaint([&](ProgramBuilder&, const Lookup& it) {
                   embeddings.lookup(it.tables, {it.bags.ids, it.bags.offsets + 0});
                 }),
                 "must be a parameter"));
  CHECK(mentions(complaint([&](ProgramBuilder&, const Lookup& it) {
                   embeddings.update(it, sum(it.pooled, {0}), 1);
                 }),
                 "must be f32[4,16]"));
  CHECK(mentions(complaint([&](ProgramBuilder&, const Lookup& it) {
                   embeddings.update(it, it.pooled, 1);
                   embeddings.lookup(it.tables, it.bags);
                 }),
                 "look them up first"));
  BagWriter writer(embeddings.layout());
  CHECK(mentions(complaint_of([&] { writer.add(std::vector<int64_t>(17)); }), "room for 16 ids"));
  CHECK(mentions(complaint_of([&] { writer.finish(); }), "a bag for each table and sample"));
  CHECK(mentions(complaint_of([] { TableLayout({.tables = {{"a"}, {"a"}}}, 1); }),
                 "a name of its own"));
  CHECK(mentions(
      complaint_of([] { TableLayout({.samples = 1 << 30, .tables = {{"a", 1, 2}}}, 1); }), "2^31"));
}

}  // namespace podemu::test
