#include <algorithm>

#include "base/arithmetic.h"
#include "schedules/conv2d/cpu.h"
#include "schedules/simd/simd.h"

namespace tunerd::conv2d {
namespace {

constexpr int64_t most_unrolled_edge_tiles = 2;
constexpr int64_t most_unrolled_taps = 7;

int64_t edge_copies(int64_t tiles) {
  return tiles <= most_unrolled_edge_tiles ? tiles : 1;
}

}  // namespace

AxisTiling::AxisTiling(const Axis& axis, int64_t tile) : extent_(axis.output()), tile_(tile) {
  // Output positions in [first_clear, end_clear) read no padding.
  const int64_t first_clear = ceil_div(axis.pad_before, axis.stride);
  const int64_t room = axis.input + axis.pad_before - axis.reach();
  const int64_t end_clear = room < 0 ? 0 : room / axis.stride + 1;
  const int64_t full_tiles = extent_ / tile;
  interior_begin_ = std::min(ceil_div(first_clear, tile), full_tiles);
  interior_end_ = std::clamp(end_clear / tile, interior_begin_, full_tiles);
  rest_touches_padding_ = full_tiles * tile < first_clear || extent_ > end_clear;
}

void AxisTiling::for_share(ir::Builder& builder, const std::string& name, const simd::Share& share,
                           const Body& body) const {
  const auto edge = [&](int64_t begin, int64_t end) {
    const auto tile = [&](const ir::Expr& i) { body({(i + begin) * tile_, tile_, true}); };
    if (end - begin <= most_unrolled_edge_tiles) {
      builder.unrolled(name + "_edge", end - begin, tile);
    } else {
      builder.loop(name + "_edge", end - begin, tile);
    }
  };
  builder.when(equal(share.index, 0), [&] { edge(0, interior_begin_); });
  simd::for_share(builder, name, interior_end_ - interior_begin_, share,
                  [&](const ir::Expr& i) { body({(i + interior_begin_) * tile_, tile_, false}); });
  builder.when(equal(share.index, share.count - 1), [&] {
    edge(interior_end_, extent_ / tile_);
    if (const int64_t rest = extent_ % tile_; rest != 0) body({extent_ - rest, rest, rest_touches_padding_});
  });
}

int64_t AxisTiling::copies() const {
  return edge_copies(interior_begin_) + (interior_end_ > interior_begin_ ? 1 : 0) +
         edge_copies(extent_ / tile_ - interior_end_) + (extent_ % tile_ != 0 ? 1 : 0);
}

void for_each_tap(ir::Builder& builder, const std::string& name, const Axis& axis,
                  const ir::Builder::LoopBody& body) {
  if (axis.taps <= most_unrolled_taps) {
    builder.unrolled(name, axis.taps, body);
  } else {
    builder.loop(name, axis.taps, body);
  }
}

int64_t tap_copies(const Axis& axis) {
  return axis.taps <= most_unrolled_taps ? axis.taps : 1;
}

void store_transposed(ir::Builder& builder, int lanes, const ir::Expr& pixels, const ir::Expr& channels,
                      const std::function<ir::Access(const ir::Expr&)>& from,
                      const std::function<ir::Access(int64_t, const ir::Expr&)>& to) {
  const bool whole = (pixels % lanes).known() == 0;
  builder.loop("square", (pixels + (lanes - 1)) / lanes, [&](const ir::Expr& number) {
    const ir::Expr pixel = number * lanes;
    const ir::Expr count = whole ? ir::Expr(lanes) : pixels - pixel;
    std::vector<ir::Expr> vectors;
    for (int i = 0; i < lanes; ++i) vectors.push_back(load(from(pixel + i).vector(lanes)));
    vectors = simd::transpose(builder, vectors);
    for (int64_t i = 0; i < channels.known().value_or(lanes); ++i) {
      const ir::Access place = to(i, pixel).vector(lanes).only_lanes(0, count);
      builder.when(ir::Expr(i) < channels, [&] { builder.store(place, vectors[i]); });
    }
  });
}

}  // namespace tunerd::conv2d
