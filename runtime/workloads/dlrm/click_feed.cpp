#include "runtime/workloads/dlrm/click_feed.h"

#include <algorithm>

#include "runtime/workloads/dlrm/generated_clicks.h"

namespace podemu {
namespace {

class FileClicks final : public Clicks {
 public:
  explicit FileClicks(const DlrmConfig& config) : file_(config.file), rows_(config.rows) {}

  size_t bag(uint64_t sample, int table, std::span<int64_t> ids) const override {
    const uint64_t category = file_->categories[line_of(sample) * file_->tables + table];
    ids[0] = static_cast<int64_t>(category % rows_[table]);
    return category == ClickFile::kNoCategory ? 0 : 1;
  }

  bool features(uint64_t sample, std::span<float> dense) const override {
    std::copy_n(&file_->dense[line_of(sample) * dense.size()], dense.size(), dense.begin());
    return file_->labels[line_of(sample)] != 0;
  }

  std::string identity() const override { return "data " + file_->checksum; }

 private:
  uint64_t line_of(uint64_t sample) const { return sample % file_->samples(); }

  std::shared_ptr<const ClickFile> file_;
  Dims rows_;
};

std::span<float> add_floats(std::vector<Tensor>& tensors, const Dims& dims) {
  const Shape shape{DType::F32, dims};
  tensors.push_back({shape, std::vector<std::byte>(shape.bytes().count)});
  return {reinterpret_cast<float*>(tensors.back().data.data()),
          static_cast<size_t>(shape.elements())};
}

std::vector<Tensor> batch_from(uint64_t first, const Clicks& clicks, const TableLayout& layout,
                               int64_t dense_features) {
  const EmbeddingSpec& spec = layout.spec();
  BagWriter bags(layout);
  for (int table = 0; table < std::ssize(spec.tables); ++table) {
    std::vector<int64_t> ids(spec.tables[table].ids_per_sample);
    for (int64_t sample = 0; sample < spec.samples; ++sample)
      bags.add(std::span(ids).first(clicks.bag(first + sample, table, ids)));
  }
  std::vector<Tensor> tensors = bags.finish();
  const std::span<float> dense = add_floats(tensors, {spec.samples, dense_features});
  const std::span<float> labels = add_floats(tensors, {spec.samples});
  for (int64_t sample = 0; sample < spec.samples; ++sample) {
    const std::span<float> own = dense.subspan(sample * dense_features, dense_features);
    labels[sample] = clicks.features(first + sample, own) ? 1 : 0;
  }
  return tensors;
}

// A rarer id is asked for too seldom to make its tile stand out.
int64_t ids_to_list(const TableLayout& layout) {
  constexpr int64_t kForEachCore = 64;
  constexpr int64_t kInAll = 1 << 20;
  return std::min(kForEachCore * layout.cores(), kInAll / std::ssize(layout.spec().tables));
}

}  // namespace

std::shared_ptr<const Clicks> clicks_for(const DlrmConfig& config, uint64_t seed) {
  return config.file ? std::make_shared<FileClicks>(config) : generated_clicks(config, seed);
}

Feed click_feed(std::shared_ptr<const Clicks> clicks, const TableLayout& layout,
                int64_t dense_features) {
  Feed feed{[=](int64_t step, ChipId chip) {
    const uint64_t run = static_cast<uint64_t>(step) * layout.chips() + chip.value;
    return batch_from(run * layout.spec().samples, *clicks, layout, dense_features);
  }};
  if (!clicks->has_distribution()) return feed;
  feed.distribution = [clicks = std::move(clicks), listed = ids_to_list(layout)](
                          const EmbeddingSpec& /*spec*/, int table) {
    return clicks->distribution(table, listed);
  };
  return feed;
}

}  // namespace podemu
