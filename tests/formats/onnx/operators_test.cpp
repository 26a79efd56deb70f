#include "tests/formats/onnx/reading.h"

namespace tunerd::testing {
namespace {

Reading conv(const std::string& x, const std::string& w, const std::string& attributes) {
  return Reading(net(concat("float[", x, "] x"), concat("float[", w, "] w"),
                     concat("y = Conv", attributes.empty() ? "" : '<' + attributes + '>', "(x, w)")));
}

TEST_CASE("a Conv keeps every attribute") {
  CHECK(conv("2,6,9,11", "4,3,3,2", "group=2, strides=[2,1], dilations=[1,3], pads=[0,1,2,3]").shapes() ==
        "n=2,c=6,h=9,w=11,k=4,r=3,s=2,stride=2x1,pad=0x1x2x3,dilation=1x3,groups=2");
  CHECK(conv("1,4,50", "8,4,5", "strides=[2], pads=[1,2]").shapes() ==
        "n=1,c=4,h=1,w=50,k=8,r=1,s=5,stride=1x2,pad=0x1x0x2,dilation=1,groups=1");
}

TEST_CASE("auto_pad puts the odd pixel on its side") {
  const auto shape = [](const std::string& attributes) {
    return conv("1,1,8,7", "1,1,3,3", attributes).shapes();
  };
  CHECK_THAT(shape(R"(auto_pad="SAME_UPPER", strides=[2,2])"), ContainsSubstring("pad=0x1x1x1,"));
  CHECK_THAT(shape(R"(auto_pad="SAME_LOWER", strides=[2,2])"), ContainsSubstring("pad=1x1x0x1,"));
  CHECK_THAT(shape(R"(auto_pad="SAME_UPPER", dilations=[2,3])"), ContainsSubstring("pad=2x3x2x3,"));
  CHECK_THAT(shape(R"(auto_pad="SAME_UPPER", strides=[8,7])"), ContainsSubstring("pad=0,"));
  CHECK_THAT(shape(R"(auto_pad="SAME_UPPER", pads=[0,0,0,0])"), ContainsSubstring("pad=1,"));
  CHECK_THAT(shape(R"(auto_pad="VALID")"), ContainsSubstring("pad=0,"));
}

TEST_CASE("a Conv with no task says why") {
  CHECK_THAT(conv("1,2,4,4,4", "2,2,1,1,1", "").reasons("Conv"), ContainsSubstring("3-D"));
  CHECK_THAT(conv("1,3,4,4", "2,2,1,1", "").reasons("Conv"), ContainsSubstring("1x3x4x4"));
  CHECK_THAT(conv("1,2,4,4", "2,2,1,1", "strides=[0,1]").reasons("Conv"),
             ContainsSubstring("strides holds 0"));
  CHECK_THAT(conv("1,2,4,4", "2,2,3,3", R"(auto_pad="SAME_UPPER", pads=[1,1,1,1])").reasons("Conv"),
             ContainsSubstring("both pads and auto_pad"));
  for (const char* attributes : {"group=0", "kernel_shape=[1,1]", "pads=[-1,0,0,0]", "dilations=[9,9]",
                                 "strides=[1]", R"(auto_pad="SAME")"}) {
    INFO(attributes);
    CHECK_FALSE(conv("1,2,4,4", "2,2,3,3", attributes).reasons("Conv").empty());
  }
}

TEST_CASE("MatMul broadcasts as NumPy does") {
  const auto product = [](const std::string& a, const std::string& b) {
    return Reading(net(concat("float[", a, "] a, float[", b, "] b"), "", "y = MatMul(a, b)"));
  };
  CHECK(product("2,3,5,7", "7,4").shapes() == "m=30,n=4,k=7,batch=1");
  CHECK(product("2,3,5,7", "1,1,7,4").shapes() == "m=30,n=4,k=7,batch=1");
  CHECK(product("2,3,5,7", "2,3,7,4").shapes() == "m=5,n=4,k=7,batch=6");
  CHECK(product("2,3,5,7", "2,1,7,4").shapes() == "m=15,n=4,k=7,batch=2");
  CHECK(product("2,1,5,7", "3,7,4").shapes() == "m=5,n=4,k=7,batch=6");
  CHECK(product("7", "3,7,4").shapes() == "m=1,n=4,k=7,batch=3");
  CHECK(product("3,5,7", "7").shapes() == "m=15,n=1,k=7,batch=1");
  CHECK(product("7", "7").shapes() == "m=1,n=1,k=7,batch=1");
  CHECK_THAT(product("5,7", "3,7,4").remarks(),
             ContainsSubstring("broadcast") && ContainsSubstring("pack w"));
  CHECK_THAT(product("2,3,5,7", "2,1,7,4").remarks(), !ContainsSubstring("broadcast"));
  CHECK_THAT(product("5,7", "6,4").reasons("MatMul"), ContainsSubstring("ONNX refuses"));
}

TEST_CASE("Gemm's transposes, scales and C") {
  const auto gemm = [](const std::string& inputs, const std::string& weights, const std::string& attributes) {
    return Reading(net(inputs, weights, concat("y = Gemm<", attributes, ">(a, b, c)")));
  };
  const Reading transposed = gemm("float[7,5] a", "float[4,7] b, float[4] c", "transA=1, transB=1");
  CHECK(transposed.shapes() == "m=5,n=4,k=7,batch=1");
  CHECK(transposed.epilogues() == "bias");
  CHECK_THAT(transposed.remarks(), ContainsSubstring("transpose x"));
  CHECK(gemm("float[5,7] a, float[5,4] c", "float[7,4] b", "beta=1.0").epilogues() == "add");
  CHECK(gemm("float[5,7] a", "float[7,4] b, float[5,1] c", "beta=1.0").epilogues() == "add");
  CHECK(gemm("float[5,7] a", "float[7,4] b, float[1] c", "beta=1.0").epilogues() == "bias");
  CHECK(gemm("float[5,7] a", "float[7,4] b, float[4] c", "beta=0.0").tasks.at(0).workload.epilogue.empty());
  CHECK_THAT(gemm("float[5,7] a", "float[7,4] b, float[4] c", "alpha=2.0").remarks(),
             ContainsSubstring("alpha"));
  CHECK_THAT(gemm("float[5,7] a, float[7,4] b", "float[4] c", "alpha=2.0").reasons("Gemm"),
             ContainsSubstring("alpha"));
}

TEST_CASE("flags reach every task, and f32 is remarked on") {
  const Reading plain(small_network);
  CHECK(plain.epilogues() == "bias,relu|bias,add,relu|bias");
  CHECK(plain.tasks[0].nodes == std::vector<std::string>{"conv1", "conv2"});
  CHECK(plain.tasks[1].fused == std::vector<std::string>{"add", "relu3"});
  CHECK_THAT(plain.remarks(), ContainsSubstring("tensor cores"));

  const Reading retyped(small_network, {},
                        {.layout = "NHWC", .dtype = " BF16", .direct = true, .threads = 2});
  CHECK(retyped.all(&Workload::dtype) == "bf16|bf16|bf16");
  CHECK(retyped.all(&Workload::layout) == "nhwc|nhwc|");
  CHECK((retyped.tasks[2].workload.direct && retyped.tasks[2].workload.threads == 2));
  CHECK(retyped.notes.empty());
  CHECK_THROWS_WITH(Reading(small_network, {}, {.dtype = "f8"}), ContainsSubstring("--dtype f8"));

  const auto typed = [](const std::string& type) {
    return net(type + "[2,3] x", type + "[3,4] w", "y = MatMul(x, w)");
  };
  CHECK(Reading(typed("float16")).all(&Workload::dtype) == "f16");
  CHECK_THAT(Reading(typed("double")).reasons("MatMul"), ContainsSubstring("--dtype f32"));
  CHECK(Reading(typed("double"), {}, {.dtype = "f32"}).tasks.size() == 1);
  CHECK(Reading(typed("int64")).tasks.empty());
}

// The zero points are given as ONNX's text has them.
Reading integer_conv(const std::string& x, const std::string& w, const std::string& pad,
                     const Workload& flags = {}) {
  const auto type = [](const std::string& point) { return point.substr(0, point.find("int8") + 4); };
  return Reading(net(type(x) + "[1,2,5,5] x", concat(type(w), "[2,2,3,3] w, ", x, ", ", w),
                     concat("c = ConvInteger<pads=[0,0,0,", pad, "]>(x, w, xz, wz) y = Relu(c)")),
                 {}, flags);
}

TEST_CASE("zero points decide whether integers have a task") {
  const std::string centred = "int8 wz = {0}";
  CHECK(integer_conv("int8 xz = {0}", centred, "1").epilogues() == "relu");
  CHECK(integer_conv("int8 xz = {0}", centred, "1").all(&Workload::dtype) == "int8");
  CHECK(integer_conv("int8 xz = {0}", centred, "1").notes.empty());
  CHECK_THAT(integer_conv("uint8 xz = {128}", "uint8 wz = {128}", "1").remarks(),
             ContainsSubstring("take 128"));
  for (const char* point : {"int8 xz = {-128}", "uint8 xz = {0}"}) {
    CHECK(integer_conv(point, centred, "0").epilogues() == "bias,relu");
    CHECK_THAT(integer_conv(point, centred, "1").reasons("ConvInteger"),
               ContainsSubstring("padding") && ContainsSubstring("ActivationSymmetric"));
    CHECK(integer_conv(point, centred, "1", {.dtype = "f16"}).all(&Workload::dtype) == "f16");
  }
  for (const char* point : {"int8[2] wz = {0, 3}", "uint8 wz = {0}"})
    CHECK_THAT(integer_conv("int8 xz = {0}", point, "0").reasons("ConvInteger"),
               ContainsSubstring("its weights"));

  const std::string product = "y = MatMulInteger(a, b, az)";
  CHECK(Reading(net("uint8[2,3] a, uint8 az", "int8[3,4] b", product)).epilogues() == "bias");
  CHECK_THAT(Reading(net("uint8[2,3] a, uint8[2] az", "int8[3,4] b", product)).reasons("MatMulInteger"),
             ContainsSubstring("between rows"));
  CHECK_THAT(Reading(net("uint8[2,3] a, uint8 az, int8[3,4] b", "", product)).reasons("MatMulInteger"),
             ContainsSubstring("no constant"));
  CHECK_THAT(Reading(net("uint8[5,2,3] a, uint8 az", "int8[5,3,4] b", product)).reasons("MatMulInteger"),
             ContainsSubstring("batch"));
}

TEST_CASE("QLinear operators are int8 tasks, also after ONNX Runtime's own") {
  const Reading read(
      net("int8[1,2,4,4] x",
          "float s = {0.5}, int8 z = {0}, int8[2,2,1,1] w, int32[2] b, int8[32,3] fc, int8[5,3] head",
          R"(c = QLinearConv(x, s, z, w, s, z, s, z, b)
                            r = Relu(c)
                            a = com.microsoft.QLinearAdd(r, s, z, x, s, z, s, z)
                            f = Flatten(a)
                            p = QLinearMatMul(f, s, z, fc, s, z, s, z)
                            y = com.microsoft.QGemm<transB=1>(p, s, z, head, s, z))"));
  CHECK(read.all(&Workload::dtype) == "int8|int8|int8");
  CHECK(read.epilogues() == "bias||");
  CHECK_THAT(read.shapes(), ContainsSubstring("m=1,n=3,k=32,batch=1|m=1,n=5,k=3,batch=1"));
  CHECK_THAT(read.reasons("Relu"), ContainsSubstring("scaled first"));
}

TEST_CASE("a product of dequantised operands is an int8 task if its scales factor out") {
  const auto pair = [](const std::string& weights, const std::string& x = "d") {
    return Reading(net("float[2,3] x, float[2,3] skip",
                       "float s = {0.5}, int8 z = {0}, int8[3,3] q, float[3] scales",
                       concat("i = QuantizeLinear(x, s, z) d = DequantizeLinear(i, s, z) ", weights,
                              " p = MatMul(", x, ", w) r = Relu(p) y = Add(r, skip)")));
  };
  for (const char* weights : {"w = DequantizeLinear(q, s, z)", "w = DequantizeLinear<axis=-1>(q, scales)",
                              "t = DequantizeLinear<axis=0>(q, scales) w = Transpose(t)"}) {
    CHECK(pair(weights).all(&Workload::dtype) == "int8");
    CHECK(pair(weights).epilogues() == "relu");
  }
  CHECK_THAT(pair("w = DequantizeLinear<axis=0>(q, scales)").reasons("MatMul"),
             ContainsSubstring("factor out"));
  const Reading weights_only = pair("w = DequantizeLinear(q, s, z)", "x");
  CHECK(weights_only.all(&Workload::dtype) == "f32");
  CHECK(weights_only.epilogues() == "relu,add");
}

TEST_CASE("sizes are followed through the chains that exporters write") {
  const auto shapes = [](const std::string& nodes) {
    return Reading(net("float[n,6,8] x",
                       "int64 zero = {0}, int64 one = {1}, int64[1] front = {0}, int64[1] rest = {-1}, "
                       "int64[1] two = {2}, int64[1] first = {-9223372036854775807}, uint64[1] wide = {4}",
                       "size = Shape(x) n = Gather(size, zero) ns = Unsqueeze(n, front) " + nodes +
                           " t = Transpose(a) y = MatMul(a, t)"),
                   {"x=5x6x8"})
        .shapes();
  };
  CHECK(shapes("to = Concat<axis=0>(ns, rest) a = Reshape(x, to)") == "m=5,n=5,k=48,batch=1");
  CHECK(shapes("c = Cast<to=7>(wide) to = Concat<axis=0>(rest, c) a = Reshape(x, to)") ==
        "m=60,n=60,k=4,batch=1");
  CHECK(shapes("half = Div(ns, two) cut = Slice(x, front, half) a = Flatten(cut)") == "m=2,n=2,k=48,batch=1");
  CHECK(shapes(R"(want = Concat<axis=0>(ns, rest)
                  rank = Shape(want)
                  ones = ConstantOfShape<value = int64[1] {1}>(rank)
                  kept = Equal(want, rest)
                  to = Where(kept, ones, want)
                  count = Size(x)
                  ramp = Range(zero, count, one)
                  reals = Cast<to=1>(ramp)
                  grid = Expand(reals, to)
                  flat = Reshape(x, rest)
                  a = Mul(grid, flat))") == "m=5,n=5,k=240,batch=1");
  CHECK(shapes(R"(table = Constant<value = int64[3,2] {1, 2, 0, 0, 0, 0}>()
                  turned = Slice(table, rest, first, front, rest)
                  sides = Transpose<perm=[1,0]>(turned)
                  pads = Reshape(sides, rest)
                  padded = Pad(x, pads)
                  a = Flatten(padded))") == "m=5,n=5,k=66,batch=1");
  CHECK(shapes(R"(single = Equal(ns, two)
                  a = If(single) <then_branch = yes () => (float[] same) { same = Identity(x) },
                                  else_branch = no () => (float[] flat) { flat = Flatten(x) }>)") ==
        "m=5,n=5,k=48,batch=1");
}

TEST_CASE("a node that cannot be understood stops only what needs its size") {
  const Reading read(net("float[n,3] x, int64[2000000000] sizes",
                         "uint64 stray = {18446744073709551615}, float[3,4] w, float[n,3] told",
                         R"([odd] lost = acme.Odd(x, stray)
                            [after] a = MatMul(lost, w)
                            told = NoSuchOperator(x)
                            b = MatMul(told, w)
                            broken = Concat<axis=7>(x, x)
                            bare = Relu()
                            norm, mean = LayerNormalization<axis=-9>(x, x)
                            vast = ConstantOfShape(sizes)
                            where = NonZero(x)
                            found = Cast<to=1>(where)
                            c = MatMul(found, w)
                            y = MatMul(x, w))"),
                     {"x=2x3"});
  REQUIRE(read.tasks.size() == 1);
  CHECK(read.tasks[0].nodes == std::vector<std::string>{"MatMul:b", "MatMul:y"});
  CHECK_THAT(read.reasons("acme.Odd"), ContainsSubstring("unknown operator"));
  CHECK_THAT(read.reasons("MatMul"),
             ContainsSubstring("odd (acme.Odd) is unknown") && ContainsSubstring("NonZero"));
  CHECK_THAT(read.reasons("Concat"), ContainsSubstring("ONNX refuses"));
}

}  // namespace
}  // namespace tunerd::testing
