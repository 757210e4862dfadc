// Highway compiles this file once for each instruction set, by including it again.
#include "chip/sparse/row_loops.h"

#include <cmath>
#include <numbers>

#include "chip/sparse/distinct_keys.h"
#include "chip/sparse/prefetch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "chip/sparse/row_loops.cpp"
#include <hwy/foreach_target.h>

#include "chip/vector/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace podemu::HWY_NAMESPACE {

// Calls visit(tag, column) with the widest vectors that fit what is left of a row.
HWY_INLINE void for_each_vector(int64_t column, int64_t width, auto visit) {
  const auto cover = [&](auto tag) HWY_ATTR {
    const auto lanes = static_cast<int64_t>(hn::Lanes(tag));
    for (; column + lanes <= width; column += lanes) visit(tag, column);
  };
  cover(Tag<float>());
  if (column == width) return;
  cover(hn::CappedTag<float, 4>());
  cover(hn::CappedTag<float, 1>());
}

HWY_INLINE auto scaled(auto tag, Term term, int64_t column) {
  return hn::Mul(hn::LoadU(tag, term.row + column), hn::Set(tag, term.scale));
}

// Calls use(tag, column, sum) for a whole row, and before(i) as term i is first read.
HWY_INLINE void sum_terms(const Term* terms, int64_t count, int64_t width, auto before, auto use) {
  const Tag<float> full;
  const auto lanes = static_cast<int64_t>(hn::Lanes(full));
  int64_t column = 0;
  for (; column + 4 * lanes <= width; column += 4 * lanes) {
    Floats a = hn::Zero(full);
    Floats b = a;
    Floats c = a;
    Floats d = a;
    for (int64_t i = 0; i < count; ++i) {
      before(i, column, 4 * lanes);
      a = hn::Add(a, scaled(full, terms[i], column));
      b = hn::Add(b, scaled(full, terms[i], column + lanes));
      c = hn::Add(c, scaled(full, terms[i], column + 2 * lanes));
      d = hn::Add(d, scaled(full, terms[i], column + 3 * lanes));
    }
    use(full, column, a);
    use(full, column + lanes, b);
    use(full, column + 2 * lanes, c);
    use(full, column + 3 * lanes, d);
  }
  for_each_vector(column, width, [&](auto tag, int64_t at) HWY_ATTR {
    auto sum = hn::Zero(tag);
    for (int64_t i = 0; i < count; ++i) {
      before(i, at, 1);
      sum = hn::Add(sum, scaled(tag, terms[i], at));
    }
    use(tag, at, sum);
  });
}

void sum_rows(const Term* terms, const int32_t* starts, int64_t rows, int64_t width, float* sums,
              int64_t pitch) {
  const int64_t last = starts[rows] - starts[0] - 1;
  const int64_t ahead = std::max<int64_t>(rows_ahead(width), 16);
  for (int64_t i = 0; i < std::min(ahead, last + 1); ++i) prefetch_row(terms[i].row, width);
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t first = starts[row] - starts[0];
    sum_terms(
        terms + first, starts[row + 1] - starts[row], width,
        [&](int64_t i, int64_t column, int64_t floats) HWY_ATTR {
          prefetch_row(terms[std::min(first + i + ahead, last)].row + column, floats);
        },
        [&](auto tag, int64_t column, auto sum)
            HWY_ATTR { hn::StoreU(sum, tag, sums + row * pitch + column); });
  }
}

void add_rows(const Term* terms, const Target* targets, int64_t count, float factor) {
  const int64_t ahead = rows_ahead(targets[0].width);
  for (int64_t i = 0; i < std::min(ahead, count); ++i)
    prefetch_row(targets[i].row, targets[i].width);
  for (int64_t i = 0; i < count; ++i) {
    if (i + ahead < count) prefetch_row(targets[i + ahead].row, targets[i + ahead].width);
    const Term term{terms[i].row, terms[i].scale * factor};
    float* sum = targets[i].row;
    for_each_vector(0, targets[i].width, [&](auto tag, int64_t column) HWY_ATTR {
      hn::StoreU(hn::Add(hn::LoadU(tag, sum + column), scaled(tag, term, column)), tag,
                 sum + column);
    });
  }
}

// `at` is in the row's values, and its state follows at strides of `width`.
HWY_INLINE void optimize_lanes(const OptimizerStep& step, auto tag, auto gradient, float* at,
                               int64_t width) {
  const auto times = [&](auto x, float factor)
                         HWY_ATTR { return hn::Mul(x, hn::Set(tag, factor)); };
  const auto blend = [&](float* slot, float decay, auto fresh) HWY_ATTR {
    const auto blended = hn::Add(times(hn::LoadU(tag, slot), decay), fresh);
    hn::StoreU(blended, tag, slot);
    return blended;
  };
  const auto spread = [&](auto squares) HWY_ATTR {
    return hn::Add(hn::Sqrt(squares), hn::Set(tag, step.epsilon));
  };
  auto direction = gradient;
  if (!step.is_adam) {
    direction = hn::Div(gradient, spread(blend(at + width, 1, hn::Mul(gradient, gradient))));
  } else {
    const auto first = blend(at + width, step.first_decay, times(gradient, step.first_gain));
    const auto second = blend(at + 2 * width, step.second_decay,
                              times(hn::Mul(gradient, gradient), step.second_gain));
    direction = hn::Div(first, spread(second));
  }
  hn::StoreU(hn::Sub(hn::LoadU(tag, at), times(direction, step.rate)), tag, at);
}

void optimize_rows(const OptimizerStep& given, const Term* terms, const int32_t* starts,
                   const Target* records, int64_t count) {
  const OptimizerStep step = given;
  const int64_t arrays = step.is_adam ? 3 : 2;
  const int64_t ahead = rows_ahead(records[0].width * (arrays + 1));
  for (int64_t i = 0; i < count; ++i) {
    if (const int64_t later = i + ahead; later < count) {
      prefetch_row(records[later].row, records[later].width * arrays);
      prefetch_row(terms[starts[later]].row, records[later].width);
    }
    const Target record = records[i];
    sum_terms(
        terms + starts[i], starts[i + 1] - starts[i], record.width,
        [](int64_t, int64_t, int64_t) {},
        [&](auto tag, int64_t column, auto gradient)
            HWY_ATTR { optimize_lanes(step, tag, gradient, record.row + column, record.width); });
  }
}

// The multipliers are those of Chris Wellons's lowbias32.
void randomize_row(uint32_t seed, int64_t first_column, int64_t width, float deviation,
                   float* row) {
  const float scale = deviation * (std::numbers::sqrt3_v<float> / 0x1p31F);
  for_each_vector(0, width, [&]<class D>(D tag, int64_t column) HWY_ATTR {
    const hn::RebindToUnsigned<D> bits;
    auto x = hn::Iota(bits, static_cast<uint32_t>(first_column + column));
    x = hn::Xor(hn::Mul(x, hn::Set(bits, 0x9e3779b9)), hn::Set(bits, seed));
    x = hn::Mul(hn::Xor(x, hn::ShiftRight<16>(x)), hn::Set(bits, 0x7feb352d));
    x = hn::Mul(hn::Xor(x, hn::ShiftRight<15>(x)), hn::Set(bits, 0x846ca68b));
    const auto centred = hn::ConvertTo(tag, hn::BitCast(hn::RebindToSigned<D>(), x));
    hn::StoreU(hn::Mul(centred, hn::Set(tag, scale)), tag, row + column);
  });
}

RowLoops find_row_loops() { return {sum_rows, add_rows, optimize_rows, randomize_row}; }

}  // namespace podemu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace podemu {

RowLoops row_loops() { return PODEMU_DISPATCH(find_row_loops)(); }

void write_first_values(const RowLoops& loops, const TableLayout& layout, RowKey key, float* row) {
  const TableShard& shard = layout.shards()[shard_of(key)];
  const uint64_t seed = scattered(scattered(layout.spec().seed) + key_of(shard.table, id_of(key)));
  loops.randomize(static_cast<uint32_t>(seed >> 32), shard.first_column, shard.width,
                  static_cast<float>(layout.spec().tables[shard.table].deviation), row);
}

}  // namespace podemu
#endif
