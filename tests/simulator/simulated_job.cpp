#include "simulated_job.h"

#include "runtime/program/embeddings.h"
#include "runtime/program/mesh.h"
#include "runtime/program/random.h"

namespace podemu::test {

namespace {

Feed moving_ids(const Embeddings& embeddings) {
  return {[embeddings](int64_t step, ChipId chip) {
    BagWriter bags(embeddings.layout());
    bags.add(std::array{(chip.value * (7 + step)) % 50, step % 3});
    return bags.finish();
  }};
}

}  // namespace

Workload mixing_workload(const Topology& topology, bool has_replicas, bool has_lookups) {
  constexpr int64_t kWidth = 24;
  const int chips = topology.chips();
  const int64_t copies = has_replicas ? 2 : 1;
  const Mesh mesh(topology, {{"copy", copies}, {"share", chips / copies}});
  const Shape row{DType::F32, {kWidth}};

  ProgramBuilder start(chips);
  const auto random_row = [&](uint32_t stream, const Mesh::Axes& axes) {
    const Value index =
        global_index(start, {kWidth * mesh.size(axes)}, row.dims, {mesh.index(start, axes)});
    return random_unit(random_key(start, 0, stream), index);
  };
  start.output(random_row(0, {"copy", "share"}));
  start.output(random_row(1, {"share"}));
  start.output(start.filled(row, 0.25));
  const Embeddings embeddings(
      {.tables = {{"table", 1 << 26, kWidth, 2}}, .optimizer = {OptimizerKind::Adagrad}}, chips);
  if (has_lookups) start.output(embeddings.create(start));

  ProgramBuilder step(chips);
  Value input = step.parameter(row);
  const Value own = step.parameter(row);
  const Value common = step.parameter(row);
  if (has_lookups) {
    const Value tables = embeddings.tables(step);
    const Lookup lookup = embeddings.lookup(tables, embeddings.bags(step));
    input = input + reshape(lookup.pooled, row.dims);
    embeddings.update(lookup, reshape(input * own, {1, kWidth}), 0.1);
  }
  const Value mean = all_reduce(input * own + common, mesh.groups({"copy", "share"})) / chips;
  step.update(own, own * 0.75 + mean * 0.3);
  step.update(common, common * 0.5 + mean * 0.1);
  const int loss = step.output(sum(mean * mean, {0}));
  return {.name = "mixing",
          .start = start.program(),
          .step = step.program(),
          .loss = loss,
          .shardings = {{1, {"own", {mesh.split({"share"})}}}, {2, {"common"}}},
          .identity = std::to_string(chips / copies),
          .feed = has_lookups ? moving_ids(embeddings) : Feed()};
}

Processes::Processes(const Job& job, const std::filesystem::path& checkpoints, const Call& call,
                     int id)
    : world_(join_world({})),
      pod_(*world_, job.topology()),
      link_(call ? std::make_unique<JobLink>(direct_channel(call, id)) : nullptr),
      values_(job, pod_, checkpoints),
      course_(job, {link_.get(), &values_}) {}

Report Processes::finish() {
  Report report = course_.report();
  report.run = values_.finish(course_.bytes_computed(), nullptr);
  if (link_) link_->end(to_json(report), report.history, "");
  return report;
}

}  // namespace podemu::test
