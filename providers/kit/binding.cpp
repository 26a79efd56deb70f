// An exported kernel's functions, over one plan of the plug-in that this is linked with. The builder fills
// in the problem and the config, and renames the functions that the export keeps.

#include <pthread.h>

#include "providers/kit/bound.h"
#include "providers/kit/codes.h"
#include "providers/kit/reason.h"

namespace tunerd::plugin {
namespace {

constinit pthread_once_t once = PTHREAD_ONCE_INIT;
void* plan = nullptr;
constinit Text why_not_open;
thread_local constinit Reason latest_failure = nullptr;

void open_plan() {
  Identity identity{};
  Reason refusal = tunerd_plugin_load(&identity);
  if (refusal == nullptr) refusal = tunerd_plugin_open(&bound_problem, bound_config.data(), &plan);
  if (refusal != nullptr) why_not_open = Text::of("%s", refusal);
}

bool is_open() {
  pthread_once(&once, open_plan);
  return plan != nullptr;
}

int code_of(Reason failure) {
  latest_failure = failure;
  return failure == nullptr ? code::success : code::failed;
}

int call(const void* x, const void* packed, std::array<const void*, 2> given, void* y, void* workspace) {
  if (!is_open()) return code::failed;
  Operands operands{.x = x, .packed = packed, .y = y, .workspace = workspace};
  operands.take_epilogue(bound_problem, given.data());
  return code_of(tunerd_plugin_call(plan, &operands));
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

const char* tunerd_kernel_error() {
  return is_open() ? latest_failure : why_not_open.get();
}

size_t tunerd_kernel_packed_bytes() {
  return is_open() ? tunerd_plugin_packed_bytes(plan) : 0;
}

size_t tunerd_kernel_workspace_bytes() {
  return is_open() ? tunerd_plugin_workspace_bytes(plan) : 0;
}

int tunerd_kernel_pack(const void* w, void* packed) {
  return is_open() ? code_of(tunerd_plugin_pack(plan, w, packed, nullptr)) : code::failed;
}

// By the number of the epilogue's operands.
int tunerd_kernel_0(const void* x, const void* packed, void* y, void* workspace) {
  return call(x, packed, {}, y, workspace);
}

int tunerd_kernel_1(const void* x, const void* packed, const void* operand, void* y, void* workspace) {
  return call(x, packed, {operand}, y, workspace);
}

int tunerd_kernel_2(const void* x, const void* packed, const void* first, const void* second, void* y,
                    void* workspace) {
  return call(x, packed, {first, second}, y, workspace);
}
}
#pragma GCC visibility pop

}  // namespace tunerd::plugin
