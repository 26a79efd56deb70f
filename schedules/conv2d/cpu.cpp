#include "schedules/conv2d/cpu.h"

#include <algorithm>

#include "schedules/simd/simd.h"
#include "schedules/simd/words.h"

namespace tunerd::conv2d {
namespace {

// `planes` has no dot products, which would be far faster.
bool suits_planes(const Shape& shape, const Architecture& architecture) {
  const auto pointwise = [](const Axis& axis) { return axis.taps == 1 && axis.padded() == axis.input; };
  return pointwise(shape.rows) && pointwise(shape.columns) && !is_integer(shape.numerics.input) &&
         simd::Words(shape.numerics.input, architecture).size() == 1 &&
         shape.rows.output() * shape.columns.output() >= architecture.vector_lanes;
}

std::vector<Algorithm> direct_algorithms(const Shape& shape, const Architecture& architecture) {
  Algorithm channels = channels_algorithm(shape, architecture);
  if (shape.channels_last) return {channels};
  if (suits_planes(shape, architecture)) return {channels, planes_algorithm(shape, architecture)};
  // An algorithm that leaves many more lanes idle than the other cannot win, and would only waste trials.
  // Only `channels` takes several input channels in a lane.
  const int64_t words = simd::Words(shape.numerics.input, architecture).count(shape.group_c());
  const double per_lane = static_cast<double>(shape.group_c()) / static_cast<double>(words);
  const double advantage = simd::lane_use(shape.columns.output(), architecture.vector_lanes) /
                           (simd::lane_use(shape.group_k(), architecture.vector_lanes) * per_lane);
  if (advantage < 0.8) return {channels};
  Algorithm pixels = pixels_algorithm(shape, architecture);
  if (advantage > 4) return {pixels};
  return advantage > 1.5 ? std::vector{pixels, channels} : std::vector{channels, pixels};
}

}  // namespace

std::vector<Algorithm> cpu_algorithms(const Shape& shape, const Architecture& architecture) {
  std::vector<Algorithm> algorithms = direct_algorithms(shape, architecture);
  if (!shape.channels_last && shape.group_c() == 1 && shape.group_k() <= 4 && shape.columns.stride <= 2)
    algorithms.insert(algorithms.begin(), depthwise_algorithm(shape, architecture));
  std::ranges::move(winograd_algorithms(shape, architecture), std::back_inserter(algorithms));
  return algorithms;
}

}  // namespace tunerd::conv2d
