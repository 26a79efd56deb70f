#include "schedules/ir/expr.h"

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"

namespace tunerd::ir {
namespace {

constexpr Type index_type{Scalar::index};
constexpr Type boolean_type{Scalar::boolean};

Expr make(Node node) {
  return Expr(std::make_shared<const Node>(std::move(node)));
}

bool is_number(const Expr& value) {
  return is_number(value->type.scalar);
}

void ensure_alike(const Expr& a, const Expr& b) {
  ensure(a->type.scalar == b->type.scalar, "the operands differ in type");
  ensure(a->type.lanes == b->type.lanes, "the operands differ in lanes; a scalar needs broadcast()");
}

Expr binary(Op op, Type result, const Expr& a, const Expr& b) {
  ensure_alike(a, b);
  if (a.known() && b.known()) {
    return make({.op = Op::constant, .type = result, .integer = apply(op, *a.known(), *b.known())});
  }
  return make({.op = op, .type = result, .args = {a, b}});
}

Expr arithmetic(Op op, const Expr& a, const Expr& b) {
  ensure(a->type != boolean_type, "arithmetic on a boolean");
  return binary(op, a->type, a, b);
}

Expr of_indices(Op op, Type result, const Expr& a, const Expr& b) {
  ensure(a->type == index_type, "an index was expected");
  return binary(op, result, a, b);
}

Expr integer_dot(Op op, const Expr& a, const Expr& b, const Expr& addend) {
  ensure(a->type.scalar == Scalar::i32 && b->type == a->type && addend->type == a->type,
         "dot needs two sets of words and their sums");
  return make({.op = op, .type = a->type, .args = {a, b, addend}});
}

}  // namespace

Expr Expr::constant(int64_t value) {
  return make({.op = Op::constant, .type = index_type, .integer = value});
}

std::optional<int64_t> Expr::known() const {
  if (!node_ || node_->op != Op::constant || ir::is_number(node_->type.scalar)) return std::nullopt;
  return node_->integer;
}

Type Access::type() const {
  if (buffer->scope == Scope::table) return index_type;
  if (!raw) return {scalar_of(buffer->type), lanes};
  const int64_t bytes = lanes * size_of(buffer->type);
  ensure(stride == 1 && (bytes % word_bytes == 0 || word_bytes % bytes == 0),
         "raw elements must fill whole words, or divide one");
  return {Scalar::i32, static_cast<int>(ceil_div(bytes, word_bytes))};
}

Access Access::as_words() const {
  Access words = *this;
  words.raw = true;
  return words;
}

Access Access::vector(int lane_count, int64_t lane_stride) const {
  ensure(lane_count >= 1 && lane_stride >= 1, "a vector needs lanes and a forward stride");
  Access wide = *this;
  wide.lanes = lane_count;
  wide.stride = lane_stride;
  return wide;
}

Access Access::only_if(const Expr& condition) const {
  ensure(condition->type == boolean_type, "a guard must be a boolean");
  if (condition.known() == 1) return *this;
  Access guarded = *this;
  guarded.guard = guard.present() ? guard && condition : condition;
  return guarded;
}

Access Access::only_lanes(const Expr& first, const Expr& end) const {
  ensure(!first_lane.present(), "the access already has a lane range");
  if (first.known().value_or(1) <= 0 && end.known().value_or(0) >= lanes) return *this;
  Access masked = *this;
  masked.first_lane = first;
  masked.end_lane = end;
  return masked;
}

Expr variable(std::string name, Type type) {
  return make({.op = Op::variable, .type = type, .name = std::move(name)});
}

Expr boolean(bool value) {
  return make({.op = Op::constant, .type = boolean_type, .integer = value ? 1 : 0});
}

Expr real(float value, int lanes) {
  return make({.op = Op::constant, .type = {Scalar::f32, lanes}, .real = value});
}

Expr whole(int32_t value, int lanes) {
  return make({.op = Op::constant, .type = {Scalar::i32, lanes}, .integer = value});
}

Expr operator+(const Expr& a, const Expr& b) {
  if (a.known() == 0 && !is_number(b)) return b;
  if (b.known() == 0 && !is_number(a)) return a;
  return arithmetic(Op::add, a, b);
}

Expr operator-(const Expr& a, const Expr& b) {
  if (b.known() == 0 && !is_number(a)) return a;
  return arithmetic(Op::sub, a, b);
}

Expr operator*(const Expr& a, const Expr& b) {
  if (!is_number(a) && !is_number(b)) {
    if (a.known() == 0 || b.known() == 1) return a;
    if (b.known() == 0 || a.known() == 1) return b;
    ensure(a.known() || b.known(), "an index may be multiplied only by a constant");
  }
  return arithmetic(Op::mul, a, b);
}

Expr operator/(const Expr& a, int64_t divisor) {
  ensure(divisor > 0, "a divisor must be positive");
  return divisor == 1 ? a : of_indices(Op::div, index_type, a, divisor);
}

Expr operator%(const Expr& a, int64_t divisor) {
  ensure(divisor > 0, "a divisor must be positive");
  return divisor == 1 ? Expr(0) : of_indices(Op::mod, index_type, a, divisor);
}

Expr min(const Expr& a, const Expr& b) {
  return of_indices(Op::min, index_type, a, b);
}

Expr max(const Expr& a, const Expr& b) {
  return of_indices(Op::max, index_type, a, b);
}

Expr operator<(const Expr& a, const Expr& b) {
  return of_indices(Op::less, boolean_type, a, b);
}

Expr equal(const Expr& a, const Expr& b) {
  return of_indices(Op::equal, boolean_type, a, b);
}

Expr operator&&(const Expr& a, const Expr& b) {
  ensure(a->type == boolean_type && b->type == boolean_type, "booleans were expected");
  if (a.known() == 0 || b.known() == 1) return a;
  if (b.known() == 0 || a.known() == 1) return b;
  return binary(Op::both, boolean_type, a, b);
}

Expr within(const Expr& index, const Expr& extent) {
  return Expr(-1) < index && index < extent;
}

Expr load(const Access& access) {
  const bool from_table = access.buffer->scope == Scope::table;
  ensure(access.index->type == index_type, "an index was expected");
  ensure(!from_table || access.lanes == 1, "a table is read one entry at a time");
  return make({.op = Op::load, .type = access.type(), .access = access});
}

Expr broadcast(const Expr& value, int lanes) {
  ensure(is_number(value) && value->type.lanes == 1, "only a scalar number can be broadcast");
  return lanes == 1 ? value
                    : make({.op = Op::broadcast, .type = {value->type.scalar, lanes}, .args = {value}});
}

Expr fma(const Expr& a, const Expr& b, const Expr& addend) {
  ensure(is_number(a), "fma needs numbers");
  ensure_alike(a, b);
  ensure_alike(a, addend);
  return make({.op = Op::fma, .type = a->type, .args = {a, b, addend}});
}

Expr relu(const Expr& value) {
  ensure(is_number(value), "relu needs a number");
  return make({.op = Op::relu, .type = value->type, .args = {value}});
}

Expr gelu(const Expr& value) {
  ensure(value->type.scalar == Scalar::f32, "gelu needs f32");
  return make({.op = Op::gelu, .type = value->type, .args = {value}});
}

Expr dot(DType elements, const Expr& a, const Expr& b, const Expr& addend) {
  const Type words{Scalar::i32, addend->type.lanes};
  ensure(a->type == words && b->type == words && addend->type.scalar == scalar_of(elements),
         "dot needs two sets of words and their sums");
  return make({.op = Op::dot,
               .type = addend->type,
               .args = {a, b, addend},
               .integer = static_cast<int64_t>(elements)});
}

Expr dot_unsigned(const Expr& unsigned_bytes, const Expr& signed_bytes, const Expr& addend) {
  return integer_dot(Op::dot_unsigned, unsigned_bytes, signed_bytes, addend);
}

Expr dot_halves(const Expr& a, const Expr& b, const Expr& addend) {
  return integer_dot(Op::dot_halves, a, b, addend);
}

Expr join_bits(const Expr& low, const Expr& high, int bits) {
  ensure(is_number(low) && low->type == high->type &&
             (bits == 16 || (bits == 8 && low->type.scalar == Scalar::i32)),
         "only bytes and halves can be joined");
  return make(
      {.op = Op::join_bits, .type = {Scalar::i32, low->type.lanes}, .args = {low, high}, .integer = bits});
}

Expr pack_lanes(const Expr& value, int per_word) {
  ensure(value->type.scalar == Scalar::i32 && (per_word == 2 || per_word == 4) &&
             value->type.lanes % per_word == 0,
         "packed lanes must be integers that fill whole words");
  return make({.op = Op::pack_lanes, .type = {Scalar::i32, value->type.lanes / per_word}, .args = {value}});
}

Expr permute(const Expr& a, const Expr& b, std::vector<int> picks) {
  ensure(is_number(a) && a->type == b->type && a->type.lanes > 1, "permute needs vectors of equal lanes");
  ensure(!picks.empty() &&
             std::ranges::all_of(picks, [&](int pick) { return pick >= 0 && pick < 2 * a->type.lanes; }),
         "permute picks a lane that does not exist");
  const Type type{a->type.scalar, static_cast<int>(picks.size())};
  return make({.op = Op::permute, .type = type, .args = {a, b}, .picks = std::move(picks)});
}

Expr sum_lanes(const Expr& value) {
  ensure(is_number(value), "only numbers can be summed");
  return value->type.lanes == 1 ? value
                                : make({.op = Op::sum_lanes, .type = {value->type.scalar}, .args = {value}});
}

Expr shuffle_down(const Expr& value, int distance) {
  ensure(is_number(value) && value->type.lanes == 1 && distance > 0 && distance < 32, "a bad warp shuffle");
  return make({.op = Op::shuffle_down, .type = value->type, .args = {value}, .integer = distance});
}

Expr load_matrices(const Access& line, int count, bool transposed) {
  ensure(line.buffer->scope == Scope::shared && !line.guard.present(),
         "matrices are loaded from shared memory, with no guard");
  ensure(count == 1 || count == 2 || count == 4, "1, 2 or 4 matrices are loaded at once");
  const auto lanes = static_cast<int>(chunk_bytes / size_of(line.buffer->type));
  return make({.op = Op::load_matrices,
               .type = {Scalar::i32, count},
               .args = {load(line.vector(lanes).as_words())},
               .integer = transposed ? 1 : 0});
}

Expr mma(DType elements, const Expr& a, const Expr& b, const Expr& addend) {
  ensure(size_of(elements) < word_bytes && a->type.scalar == Scalar::i32 && b->type.scalar == Scalar::i32 &&
             addend->type.scalar == scalar_of(elements),
         "mma needs words of small elements, and their sums");
  const bool has_16_rows =
      addend->type.lanes == 4 && b->type.lanes <= 2 && a->type.lanes == 2 * b->type.lanes;
  const bool has_8_rows = addend->type.lanes == 2 && b->type.lanes == 1 && a->type.lanes == 1;
  ensure(has_16_rows || (has_8_rows && is_integer(elements)), "there is no mma of this shape");
  return make({.op = Op::mma,
               .type = addend->type,
               .args = {a, b, addend},
               .integer = static_cast<int64_t>(elements)});
}

int64_t apply(Op op, int64_t a, int64_t b) {
  switch (op) {
    case Op::add:
      return a + b;
    case Op::sub:
      return a - b;
    case Op::mul:
      return a * b;
    case Op::div:
      return a / b;
    case Op::mod:
      return a % b;
    case Op::min:
      return std::min(a, b);
    case Op::max:
      return std::max(a, b);
    case Op::less:
      return a < b ? 1 : 0;
    case Op::equal:
      return a == b ? 1 : 0;
    default:
      ensure(op == Op::both, "not a binary operation on indices");
      return a != 0 && b != 0 ? 1 : 0;
  }
}

}  // namespace tunerd::ir
