#include "cli/dlrm_flags.h"

#include <fmt/ranges.h>

#include "base/text.h"
#include "cli/command_line.h"

namespace podemu {
namespace {

constexpr int64_t kMostTables = 4096;
constexpr int64_t kWidest = 16384;
constexpr int64_t kMostRows = int64_t{1} << 40;
constexpr int64_t kLongestBag = 1 << 20;
constexpr size_t kMostLayers = 64;
constexpr double kSteepestZipf = 8;
constexpr double kHighestRate = 1e4;

Dims parse_sizes(const std::string& flag, const std::string& text, int64_t most, size_t longest) {
  Dims sizes;
  for (const std::string_view field : split(text, ',')) {
    if (!sizes.empty() && field.size() > 1 && field[0] == '0')
      throw BadInput("in {}, commas separate sizes; write each in digits alone", flag);
    sizes.push_back(parse_size(flag, field, most));
  }
  if (sizes.size() > longest) throw BadInput("{} takes at most {} sizes", flag, longest);
  return sizes;
}

}  // namespace

void DlrmFlags::add_to(CLI::App& command) {
  const auto add = [&](const char* flag, const char* type, const char* help,
                       const std::string& usual,
                       const std::function<void(const std::string&)>& read) {
    command.add_option_function<std::string>(flag, read, help)
        ->type_name(type)
        ->default_str(usual)
        ->group(kGroup);
  };
  const auto choice = [&](const char* flag, const char* words, const char* help, auto& value,
                          auto parse) {
    add(flag, words, help, std::string(name(value)),
        [&value, parse](const std::string& text) { value = parse(text); });
  };
  const auto listed = [](const Dims& sizes) { return fmt::format("{}", fmt::join(sizes, ",")); };

  choice("--variant", "dlrm|wide-and-deep", "The model", config_.variant, parse_recommender);
  add_size(command, kGroup, "--tables", config_.tables, "Embedding tables (26)", kMostTables);
  add("--rows", "N,...", "Of all tables, or of each", listed(config_.rows),
      [this](const std::string& text) {
        config_.rows = parse_sizes("--rows", text, kMostRows, kMostTables);
      });
  add_size(command, kGroup, "--dim", config_.dim, "Width of a row", kWidest);
  add_size(command, kGroup, "--ids-per-sample", config_.ids_per_sample, "For each table (4)",
           kLongestBag);
  add_size(command, kGroup, "--dense-features", config_.dense_features, "Numbers in a sample (13)",
           kWidest);
  add("--bottom-mlp", "N,...", "Its hidden layers", listed(config_.bottom_mlp),
      [this](const std::string& text) {
        config_.bottom_mlp = parse_sizes("--bottom-mlp", text, kWidest, kMostLayers);
        has_bottom_mlp_ = true;
      });
  add("--top-mlp", "N,...", "Its hidden layers", listed(config_.top_mlp),
      [this](const std::string& text) {
        config_.top_mlp = parse_sizes("--top-mlp", text, kWidest, kMostLayers);
      });
  choice("--embeddings", "sparsecore|tensorcore|host", "Where the tables are worked on",
         config_.unit, parse_embedding_unit);
  choice("--table-sharding", "auto|row|column|table|replicated", "Of all tables", config_.sharding,
         parse_table_sharding);
  choice("--combiner", "sum|mean|sqrtn", "Of a sample's rows", config_.combiner, parse_combiner);
  choice("--optimizer", "sgd|adagrad|adam", "Of the tables", config_.optimizer, parse_optimizer);
  add("--embedding-rate", "RATE", "Its learning rate (0.02; for sgd 0.1 / ids-per-sample)", "",
      [this](const std::string& text) {
        config_.embedding_rate = parse_number(text).value_or(0);
        if (config_.embedding_rate <= 0 || config_.embedding_rate > kHighestRate)
          throw BadInput("--embedding-rate takes a number above 0 and up to {}, not '{}'",
                         kHighestRate, excerpt(text));
      });
  add("--zipf", "EXPONENT", "Of the generated ids; 0 is uniform (1.05)", "",
      [this](const std::string& text) {
        config_.zipf = parse_number(text).value_or(-1) + 0.0;
        if (config_.zipf < 0 || config_.zipf > kSteepestZipf)
          throw BadInput("--zipf takes a number from 0 to {}, not '{}'", kSteepestZipf,
                         excerpt(text));
      });
  add("--data", "FILE", "A Criteo-style TSV or CSV file to train on", "",
      [this](const std::string& text) { data_ = text; });
}

DlrmConfig DlrmFlags::config() const {
  if (has_bottom_mlp_ && config_.variant == Recommender::WideAndDeep)
    throw BadInput("wide-and-deep has no bottom MLP; leave out --bottom-mlp");
  if (data_ && !file_)
    file_ = std::make_shared<ClickFile>(
        ClickFile::read(*data_, config_.dense_features, config_.tables));
  DlrmConfig config = config_;
  config.file = file_;
  return config;
}

}  // namespace podemu
