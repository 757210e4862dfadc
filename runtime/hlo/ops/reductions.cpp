#include <algorithm>
#include <ranges>

#include "chip/layout.h"
#include "runtime/hlo/importer.h"
#include "runtime/hlo/ops/window.h"
#include "runtime/program/ops/rules.h"

namespace podemu::hlo {
namespace {

Values each(const Values& values, auto change) {
  return values | std::views::transform(change) | std::ranges::to<Values>();
}

// `count` elements along one dimension.
Values part(const Values& values, int64_t dim, int64_t first, int64_t count, int64_t step = 1) {
  return each(values, [&](const Value& x) {
    Dims starts(x.dims().size());
    Dims limits = x.dims();
    Dims steps(x.dims().size(), 1);
    starts[dim] = first;
    limits[dim] = first + (count - 1) * step + 1;
    steps[dim] = step;
    return slice(x, starts, limits, steps);
  });
}

// The operands of a reduction of several arrays at once. Neighbours are combined, since an argmax
// finds the first NaN only if elements keep their order.
class Reduction {
 public:
  explicit Reduction(const Site& site) : site_(site), reducer_(reducer_in(site.callee())) {
    const size_t count = std::max<size_t>(site.operands.size() / 2, 1);
    for (size_t which = 0; which < count; ++which) {
      arrays.push_back(site[which]);
      initials.push_back(site[count + which]);
      if (site[which].dims() != site[0].dims() ||
          initials.back().shape != Shape{site[which].type(), {}})
        throw BadInput("it needs arrays of the same dimensions, and a scalar of each one's type");
    }
    if (count > 1) reducer_.reset();
  }

  bool is_plain() const { return reducer_.has_value(); }

  Values combine(Values a, const Values& b) const {
    a.append_range(b);
    Values results = site_.importer.map(site_.callee(), a);
    if (results.size() != b.size())
      throw BadInput("its computation must give a scalar for each array");
    return results;
  }

  // Without the initial values. None of the dimensions is empty.
  Values over(Values values, const Dims& dimensions) const {
    if (reducer_) return {reduce(*reducer_, values[0], dimensions)};
    const Dims kept = other_dims(values[0].shape.rank(), dimensions);
    const Dims dims = pick(values[0].dims(), kept);
    const int64_t last = std::ssize(kept);
    int64_t length = product(pick(values[0].dims(), dimensions));
    values = each(values, [&](const Value& x) {
      return reshape(transpose(x, joined(kept, dimensions)), joined(dims, {length}));
    });
    std::optional<Values> odd_ones;
    for (; length > 1; length /= 2) {
      if (length % 2 == 1) {
        const Values odd = part(values, last, length - 1, 1);
        odd_ones = odd_ones ? combine(odd, *odd_ones) : odd;
      }
      const Values earlier = part(values, last, 0, length / 2, 2);
      values = combine(earlier, part(values, last, 1, length / 2, 2));
    }
    return each(odd_ones ? combine(values, *odd_ones) : values,
                [&](const Value& x) { return reshape(x, dims); });
  }

  Values from_initials(const Values& values) const {
    if (!reducer_) return combine(initials, values);
    const Shape& scalar = initials[0].shape;
    const double identity = Tensor::of(scalar, {identity_of(*reducer_, scalar.type)}).values()[0];
    // A double does not tell the largest 64-bit integers apart.
    const bool is_needless = !is_wide(scalar.type) && site_.importer.known(initials[0]) == identity;
    return is_needless ? values : combine(initials, values);
  }

  Values only_initials() const {
    return each(initials,
                [&](const Value& initial) { return broadcast(initial, site_.shape().dims, {}); });
  }

  Values arrays;
  Values initials;

 private:
  const Site& site_;
  std::optional<Function> reducer_;
};

Values reduce_of(const Site& site) {
  const Reduction reduction(site);
  const Dims dimensions = site.attributes().integers("dimensions");
  require_dimensions("reduce", dimensions, site[0].shape);
  if (site[0].shape.elements() == 0) return reduction.only_initials();
  return reduction.from_initials(reduction.over(reduction.arrays, dimensions));
}

// A long window, as of a cumulative sum, is put together from ones of 1, 2, 4 and so on.
Values slide_along(const Reduction& reduction, Values values, int64_t dim, const Slide& slide) {
  constexpr int64_t kShortWindow = 8;
  int64_t length = values[0].dims()[dim];
  const int64_t count = slide.count_in(length);
  if (slide.size > kShortWindow && reduction.is_plain() && count * slide.size <= 2 * length)
    return reduction.over({windows(values[0], dim, slide.size, slide.stride, slide.dilation)},
                          {dim + 1});
  std::optional<Values> total;
  for (int64_t done = 0, span = 1; done < slide.size;) {
    if (slide.size <= kShortWindow || (slide.size & span) != 0) {
      const Values next = part(values, dim, done * slide.dilation, count, slide.stride);
      total = total ? reduction.combine(*total, next) : next;
      done += span;
    }
    if (slide.size <= kShortWindow || done == slide.size) continue;
    length -= span * slide.dilation;
    const Values earlier = part(values, dim, 0, length);
    values = reduction.combine(earlier, part(values, dim, span * slide.dilation, length));
    span *= 2;
  }
  return *total;
}

Values reduce_window(const Site& site) {
  const Reduction reduction(site);
  const std::vector<Slide> window = read_window(site, site[0].shape.rank());
  Values values;
  for (const auto [array, initial] : std::views::zip(reduction.arrays, reduction.initials))
    values.push_back(pad(array, initial, paddings_of(window)));
  for (const auto [dim, slide] : std::views::enumerate(window)) {
    if (slide.count_in(values[0].dims()[dim]) == 0) return reduction.only_initials();
    values = slide_along(reduction, values, dim, slide);
  }
  return reduction.from_initials(values);
}

// For each place in the window, all windows are compared at once. Then each place gets its share.
Values select_and_scatter(const Site& site) {
  constexpr double kLargestWindow = 1 << 14;
  constexpr int64_t kPlacesAtOnce = 9;  // Each holds an array until they are summed.
  const Value& x = site[0];
  const Value& source = site[1];
  ProgramBuilder& builder = site.builder();
  const std::vector<Slide> window = read_window(site, x.shape.rank());
  const std::optional<Function> reducer = reducer_in(site.callee(1));
  const Dims sizes = window | std::views::transform(&Slide::size) | std::ranges::to<Dims>();
  if (!reducer || std::ranges::fold_left(sizes, 1.0, std::multiplies()) > kLargestWindow ||
      source.shape.rank() != x.shape.rank() ||
      std::ranges::any_of(window, [](const Slide& slide) { return slide.padding.interior != 0; }))
    throw BadInput(
        "it needs a plain reducer, a window of up to {} elements, and a source of its operand's "
        "rank",
        kLargestWindow);
  Value result = broadcast(site[2], x.dims(), {});
  if (source.shape.elements() == 0) return {result};

  const Value padded = pad(x, builder.scalar(x.type(), 0), paddings_of(window));
  const Value no = builder.scalar(DType::Pred, 0);
  const Value is_real = pad(builder.filled({DType::Pred, x.dims()}, 1), no, paddings_of(window));
  const Layout places = Layout::dense(sizes);
  const auto offset = [&](int64_t place, int64_t dim) {
    return place / places.strides[dim] % sizes[dim] * window[dim].dilation;
  };
  Value best = builder.filled({x.type(), source.dims()}, 0);
  Value chosen = builder.filled({DType::S16, source.dims()}, -1);
  for (int64_t place = 0; place < places.elements(); ++place) {
    Values here{padded, is_real};
    for (const auto [dim, slide] : std::views::enumerate(window))
      here = part(here, dim, offset(place, dim), source.dims()[dim], slide.stride);
    const Values stays = site.importer.map(site.callee(0), {best, here[0]});
    if (stays.size() != 1) throw BadInput("its selection must give one pred");
    const Value has_one = less_equal(0, chosen);
    const Value takes_over = apply(Function::Not, {has_one & stays[0]}) & here[1];
    best = select(takes_over, here[0], best);
    chosen = select(takes_over, static_cast<double>(place), chosen);
  }
  const Value nothing = builder.scalar(source.type(), identity_of(*reducer, source.type()));
  for (int64_t place = 0; place < places.elements(); ++place) {
    std::vector<Padding> spread;
    for (const auto [dim, slide] : std::views::enumerate(window)) {
      const int64_t low = offset(place, dim) - slide.padding.low;
      spread.push_back({low, x.dims()[dim] - low - (source.dims()[dim] - 1) * slide.stride - 1,
                        slide.stride - 1});
    }
    const Value share = select(equal(chosen, static_cast<double>(place)), source, nothing);
    result = binary(*reducer, result, pad(share, nothing, spread));
    if ((place + 1) % kPlacesAtOnce == 0) result = fenced(result);
  }
  return {result};
}

}  // namespace

std::optional<Function> reducer_in(const Computation& computation) {
  const Instruction& root = computation.instructions[computation.past_copies(computation.root)];
  const auto operands = root.operands | std::views::transform([&](int operand) {
                          return computation.past_copies(operand);
                        });
  const std::optional<Function> function = function_named(root.opcode);
  if (!function || !is_reducer(*function) || root.operands.size() != 2 ||
      root.type.arrays.size() != 1 ||
      !std::ranges::is_permutation(operands, computation.parameters))
    return std::nullopt;
  if (root.type.arrays[0].shape.type != DType::Pred || *function >= Function::Maximum)
    return function;
  return function == Function::Add ? Function::Or : Function::And;
}

Rules reduction_rules() {
  return {
      {"reduce", reduce_of},
      {"reduce-window", reduce_window},
      {"select-and-scatter", select_and_scatter},
      {"map", [](const Site& site) { return site.importer.map(site.callee(), site.arrays()); }}};
}

}  // namespace podemu::hlo
