#include "formats/logs/autotvm_tasks.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/error.h"
#include "base/text.h"
#include "formats/logs/json_line.h"

namespace tunerd::logs {
namespace {

// So that no sum or product below overflows. An operator has tighter limits.
constexpr int64_t largest_number = int64_t{1} << 30;
constexpr double most_elements = 0x1p60;

void expect(bool holds, const std::string& what) {
  if (!holds) throw InputError("its args are not those of TVM's own template: expected " + what);
}

int64_t number_in(const JsonValue& value, int64_t least, const std::string& what) {
  expect(value.IsInt64() && value.GetInt64() >= least && value.GetInt64() <= largest_number,
         concat("whole numbers from ", least, " to 2^30 in ", what));
  return value.GetInt64();
}

bool is_tensor(const JsonValue& arg) {
  return text_of(element(arg, 0)) == "TENSOR" && element(arg, 1).IsArray();
}

struct Tensor {
  Tensor(const JsonValue& arg, const std::string& name) : type(text_of(element(arg, 2))) {
    expect(is_tensor(arg), "a tensor as " + name);
    double count = 1;
    for (const JsonValue& extent : element(arg, 1).GetArray())
      count *= static_cast<double>(extents.emplace_back(number_in(extent, 1, "the shape of " + name)));
    if (count > most_elements) throw InputError(name + " is too large");
  }

  size_t rank() const { return extents.size(); }
  int64_t operator[](size_t axis) const { return extents[axis]; }
  int64_t elements() const { return element_count(extents); }

  std::string type;
  Extents extents;
};

using Pair = std::array<int64_t, 2>;

Pair pair_in(const JsonValue& value, int64_t least, const std::string& what) {
  if (!value.IsArray()) return {number_in(value, least, what), number_in(value, least, what)};
  expect(value.Size() == 2, "one or two numbers as " + what);
  return {number_in(element(value, 0), least, what), number_in(element(value, 1), least, what)};
}

struct Convolution {
  int64_t n, c, h, w, k, r, s;
  int64_t groups = 1;
  Pair stride;
  Pair dilation{1, 1};

  std::string pads(const JsonValue& padding) const {
    if (text_of(padding) == "VALID") return "0";
    Extents sides;
    if (text_of(padding) == "SAME") {
      // TVM's rule, which is not TensorFlow's: the stride does not count, and the odd pixel comes first.
      const Pair total{(r - 1) * dilation[0], (s - 1) * dilation[1]};
      sides = {(total[0] + 1) / 2, (total[1] + 1) / 2, total[0] / 2, total[1] / 2};
    } else if (padding.IsArray() && padding.Size() == 4) {
      for (const JsonValue& side : padding.GetArray()) sides.push_back(number_in(side, 0, "the padding"));
    } else {
      const Pair both = pair_in(padding, 0, "the padding");
      sides = {both[0], both[1], both[0], both[1]};
    }
    return join(sides, "x");
  }

  std::string shape(const JsonValue& padding) const {
    return concat("n=", n, ",c=", c, ",h=", h, ",w=", w, ",k=", k, ",r=", r, ",s=", s,
                  ",stride=", join(stride, "x"), ",pad=", pads(padding), ",dilation=", join(dilation, "x"),
                  ",groups=", groups);
  }
};

class Mapper {
 public:
  Mapper(const std::string& task, const JsonValue& args) : name_(normalized(task)), args_(args) {}

  MappedTask map() && {
    for (const char* other : {"transpose", "backward", "sparse", "_packed", "bitserial"}) {
      if (named(other)) throw InputError(no_operator);
    }
    if (named("without_"))
      throw InputError("its weights are transformed already, and the filter's size is lost");
    if (named("conv2d_no_batching")) {
      map_tutorial_convolution();
    } else if (name_.starts_with("tutorial/matmul")) {
      map_tutorial_matmul();
    } else if (name_.starts_with("conv2d") || name_.starts_with("depthwise_conv2d") ||
               name_.starts_with("group_conv2d")) {
      map_convolution();
    } else if (name_.starts_with("batch_matmul")) {
      map_product(3, true);
    } else if (name_.starts_with("dense") || name_.starts_with("matmul")) {
      map_product(2, name_.starts_with("dense"));
    } else {
      throw InputError(no_operator);
    }
    mapped_.workload = make_operator(mapped_.workload)->workload();
    return std::move(mapped_);
  }

 private:
  static constexpr const char* no_operator = "there is no such operator here; conv2d and dense are tuned";

  bool named(std::string_view part) const { return name_.find(part) != std::string::npos; }
  const JsonValue& arg(size_t index) const { return element(args_, index); }

  // After the operands come strings, of which layouts start with a capital and types do not.
  std::string first_string(bool is_layout) const {
    for (size_t index = 2; index < args_.Size(); ++index) {
      const std::string_view text = text_of(arg(index));
      if (text.empty() || text == "SAME" || text == "VALID") continue;
      if ((text[0] >= 'A' && text[0] <= 'Z') == is_layout) return std::string(text);
    }
    return {};
  }

  void set_type(const std::string& x, const std::string& w, const std::string& y) {
    static const std::map<std::string, std::string> ours{
        {"float32", "f32"}, {"float16", "f16"}, {"bfloat16", "bf16"}, {"int8", "int8"}, {"uint8", "int8"}};
    if (!ours.contains(x) || !ours.contains(w) || ours.at(x) != ours.at(w))
      throw InputError(concat("there are no kernels here for x of ", x, " and w of ", w));
    mapped_.workload.dtype = ours.at(x);
    if (x == "uint8") mapped_.differences.emplace_back("its x is uint8");
    if (w == "uint8") mapped_.differences.emplace_back("its w is uint8");
    if (!y.empty() && y != (ours.at(x) == "int8" ? "int32" : x))
      mapped_.differences.push_back("its y is " + y);
  }

  void map_tutorial_convolution() {
    const auto size = [&](size_t index) { return number_in(arg(index), 1, "N, H, W, CO, CI, KH and KW"); };
    const Convolution sizes{
        size(0), size(4), size(1), size(2), size(3), size(5), size(6), 1, pair_in(arg(7), 1, "the stride")};
    mapped_.workload = {"conv2d", sizes.shape(arg(8))};
  }

  void map_tutorial_matmul() {
    const auto size = [&](size_t index) { return number_in(arg(index), 1, "N, L and M"); };
    mapped_.workload = {"dense", concat("m=", size(0), ",n=", size(2), ",k=", size(1))};
    const std::string type(text_of(arg(3)));
    set_type(type, type, type);
  }

  bool has_channels_last() const {
    // Blocked as NCHW16c, it is the rank that says so.
    const std::string layout = first_string(true).empty() ? name_ : normalized(first_string(true));
    if (layout.find("nhwc") != std::string::npos) return true;
    if (layout.find("nchw") != std::string::npos) return false;
    throw InputError("its layout is neither NCHW, blocked NCHW nor NHWC");
  }

  // Sets k, r and s.
  void read_filter(const Tensor& w, bool channels_last, Convolution& sizes) const {
    expect(w.rank() == 4 || (!channels_last && w.rank() > 4 && w.rank() <= 7), "a filter of four dimensions");
    const bool is_ohwi = channels_last && (named("cudnn") || named("tensordot") || named("ohwi"));
    const size_t rows = !channels_last ? 2 : is_ohwi ? 1 : 0;
    sizes.r = w[rows];
    sizes.s = w[rows + 1];
    if (name_.starts_with("depthwise")) {
      sizes.k = w.elements() / (sizes.r * sizes.s);
    } else if (channels_last) {
      sizes.k = w[is_ohwi ? 0 : named("dsp") ? 2 : 3];
    } else if (w.rank() == 4) {
      sizes.k = w[0];
    } else {
      // CUDA's int8 templates put the block of output channels before that of the input's.
      sizes.k = w[0] * w[w.rank() == 5 || (w.rank() == 6 && (named(".cuda") || named("(int8)"))) ? 4 : 5];
    }
  }

  void map_convolution() {
    const Tensor x(arg(0), "x");
    const Tensor w(arg(1), "w");
    const bool channels_last = has_channels_last();
    const bool is_blocked = !channels_last && x.rank() == 5;
    expect(x.rank() == 4 || is_blocked, "an image of four dimensions");
    Convolution sizes = channels_last ? Convolution{x[0], x[3], x[1], x[2]}
                                      : Convolution{x[0], x[1] * (is_blocked ? x[4] : 1), x[2], x[3]};
    read_filter(w, channels_last, sizes);
    const int64_t channels_in_a_group = w.elements() / (sizes.k * sizes.r * sizes.s);
    expect(sizes.c % channels_in_a_group == 0, "a filter that fits the image's channels");
    sizes.groups = sizes.c / channels_in_a_group;
    expect(sizes.groups == 1 || named("depthwise") || named("nchwc") ||
               (arg(5).IsInt64() && arg(5).GetInt64() == sizes.groups),
           "a filter that fits the image's channels and the groups");
    sizes.stride = pair_in(arg(2), 1, "the stride");
    if (!arg(4).IsString() && !arg(4).IsNull()) sizes.dilation = pair_in(arg(4), 1, "the dilation");
    mapped_.workload = {"conv2d", sizes.shape(arg(3)), channels_last ? "nhwc" : "nchw"};
    set_type(x.type, w.type, first_string(false));
    if (is_blocked || named("nchwc")) mapped_.differences.emplace_back("its channels are blocked");
  }

  // The args are x, w, a bias or the output's shape, its type, and whether x and w are transposed.
  void map_product(size_t rank, bool w_is_transposed) {
    const Tensor x(arg(0), "x");
    const Tensor w(arg(1), "w");
    expect(x.rank() == rank && w.rank() >= rank, concat("operands of ", rank, " dimensions"));
    const auto flag = [&](size_t index, bool usual) {
      return arg(index).IsNull() ? usual
                                 : arg(index).IsTrue() || (arg(index).IsInt() && arg(index).GetInt() != 0);
    };
    if (flag(4, false)) throw InputError("its x is transposed, which dense does not take");
    int64_t m = x[rank - 2];
    const int64_t k = x[rank - 1];
    int64_t batch = rank == 3 ? x[0] : 1;
    if (rank == 3 && w[0] == 1) m *= std::exchange(batch, 1);
    if (rank == 3 && w[0] != batch)
      throw InputError("its x is broadcast over the batch, which dense does not take");
    // With more dimensions it is packed already.
    expect(w.rank() == rank ? w[rank - (flag(5, w_is_transposed) ? 1 : 2)] == k
                            : w.elements() % (batch * k) == 0,
           "operands whose inner sizes agree");
    mapped_.workload = {"dense",
                        concat("m=", m, ",n=", w.elements() / (batch * k), ",k=", k, ",batch=", batch)};
    if (is_tensor(arg(2))) mapped_.workload.epilogue = "bias";
    set_type(x.type, w.type, first_string(false));
  }

  const std::string name_;
  const JsonValue& args_;
  MappedTask mapped_;
};

}  // namespace

MappedTask map_task(const std::string& task, const std::string& args) {
  const JsonLine json(args);
  expect(json.root().IsArray(), "a list");
  return Mapper(task, json.root()).map();
}

}  // namespace tunerd::logs
