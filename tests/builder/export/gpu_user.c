#include <cuda.h>
#include <pthread.h>

#include "user.h"

#define CUDA(call) EXPECT((call) == CUDA_SUCCESS)

/* A kernel with its buffers and a stream, in the context that was current. */
typedef struct {
  size_t number;
  const net_kernel* kernel;
  void* p[buffers];
  CUstream stream;
} Job;

static void* to_device(void* values, size_t bytes) {
  CUdeviceptr address = 0;
  if (bytes == 0) return NULL;
  CUDA(cuMemAlloc(&address, bytes));
  if (values != NULL) CUDA(cuMemcpyHtoD(address, values, bytes));
  free(values);
  return (void*)address;
}

static Job prepare(size_t i) {
  const net_kernel* kernel = net_kernel_at(i);
  Job job = {.number = i, .kernel = kernel};
  job.p[x] = to_device(read_tensor(i, "x", kernel->x_bytes), kernel->x_bytes);
  job.p[w] = to_device(read_tensor(i, "w", kernel->w_bytes), kernel->w_bytes);
  job.p[bias] = to_device(read_tensor(i, "bias", kernel->bias_bytes), kernel->bias_bytes);
  job.p[add] = to_device(read_tensor(i, "add", kernel->add_bytes), kernel->add_bytes);
  job.p[y] = to_device(NULL, kernel->y_bytes);
  job.p[packed] = to_device(NULL, kernel->packed_bytes());
  job.p[workspace] = to_device(NULL, kernel->workspace_bytes());
  CUDA(cuStreamCreate(&job.stream, CU_STREAM_DEFAULT));
  return job;
}

static int use_on(CUstream stream, const net_kernel* kernel, void** p, int packs) {
  return packs ? kernel->pack(p[w], p[packed], stream)
               : kernel->call(p[x], p[packed], p[bias], p[add], p[y], p[workspace], stream);
}

static int use(const net_kernel* kernel, void** p, int packs) {
  return use_on(NULL, kernel, p, packs);
}
static int pack(Job* job) {
  return use_on(job->stream, job->kernel, job->p, 1);
}
static int call(Job* job) {
  return use_on(job->stream, job->kernel, job->p, 0);
}

static void* pack_and_call(void* job) {
  EXPECT(pack(job) == 0 && call(job) == 0 && net_error() == NULL);
  return NULL;
}

/* Every answer of one kernel must be the same, and the first is written down. */
static void collect(Job* job) {
  static void* answers[16];
  const size_t bytes = job->kernel->y_bytes;
  void* answer = host_buffer(bytes);
  CUDA(cuStreamSynchronize(job->stream));
  CUDA(cuMemcpyDtoH(answer, (CUdeviceptr)job->p[y], bytes));
  if (answers[job->number] == NULL) {
    write_answer(job->number, answers[job->number] = answer);
    return;
  }
  EXPECT(memcmp(answer, answers[job->number], bytes) == 0);
  free(answer);
}

static size_t free_bytes(void) {
  size_t left = 0, total = 0;
  CUDA(cuMemGetInfo(&left, &total));
  return left;
}

static void plain(size_t i) {
  Job job = prepare(i);
  const size_t before = free_bytes();
  expect_pointers_checked(job.kernel, job.p, use);
  pack_and_call(&job);
  collect(&job);
  EXPECT(call(&job) == 0 && job.kernel->check() == 0 && free_bytes() == before);
  collect(&job);
}

/* The driver refuses to allocate or to wait during a capture, and then gives no graph. */
static void captured(size_t i, int packs_before) {
  Job job = prepare(i);
  CUgraph graph = NULL;
  CUgraphExec executable = NULL;
  if (packs_before) EXPECT(pack(&job) == 0);
  CUDA(cuStreamBeginCapture(job.stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  const int code = pack(&job);
  EXPECT(code == 0 || (packs_before && code == TUNERD_ERROR_FAILED && strstr(net_error(), "cannot capture")));
  EXPECT(call(&job) == 0);
  CUDA(cuStreamEndCapture(job.stream, &graph));
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  CUDA(cuThreadExchangeStreamCaptureMode(&mode));
  EXPECT(mode == CU_STREAM_CAPTURE_MODE_GLOBAL);

  /* Nothing has run yet. */
  unsigned char first = 0;
  CUDA(cuCtxSynchronize());
  CUDA(cuMemcpyDtoH(&first, (CUdeviceptr)job.p[y], 1));
  EXPECT(first == 0xff);
  CUDA(cuGraphInstantiate(&executable, graph, 0));
  for (int again = 0; again < 2; ++again) {
    CUDA(cuGraphLaunch(executable, job.stream));
    collect(&job);
  }
}

/* The threads have no context, as with the CUDA runtime before their first call of it. */
static void threads(size_t i) {
  enum { count = 3 };
  Job jobs[count];
  pthread_t callers[count];
  for (int t = 0; t < count; ++t) jobs[t] = prepare(i);
  for (int t = 0; t < count; ++t) EXPECT(pthread_create(&callers[t], NULL, pack_and_call, &jobs[t]) == 0);
  for (int t = 0; t < count; ++t) pthread_join(callers[t], NULL);
  for (int t = 0; t < count; ++t) collect(&jobs[t]);
}

static void null_stream(size_t i) {
  Job job = prepare(i);
  job.stream = NULL;
  CUDA(cuCtxSetCurrent(NULL));
  pack_and_call(&job);
  collect(&job);
}

static void contexts(size_t i) {
  Job first = prepare(i);
  /* The second context on the other GPU has the handle of the one before it. */
  for (int again = 0; again < 2; ++again) {
    CUcontext other = NULL, current = NULL;
    CUDA(cuCtxCreate(&other, 0, 1));
    Job second = prepare(i);
    pack_and_call(&first);
    CUDA(cuCtxGetCurrent(&current));
    EXPECT(current == other);
    pack_and_call(&second);
    collect(&second);
    CUDA(cuCtxDestroy(other));
    collect(&first);
  }
  CUDA(cuDevicePrimaryCtxReset(0));
  first = prepare(i);
  pack_and_call(&first);
  collect(&first);
}

int main(int count, char** arguments) {
  EXPECT(count == 3 && chdir(arguments[1]) == 0);
  CUcontext primary = NULL;
  CUDA(cuInit(0));
  CUDA(cuDevicePrimaryCtxRetain(&primary, 0));
  CUDA(cuCtxSetCurrent(primary));
  const char* scene = arguments[2];
  for (size_t i = 0; i < net_kernel_count(); ++i) {
    if (strcmp(scene, "plain") == 0) plain(i);
    if (strcmp(scene, "graph") == 0) captured(i, 0);
    if (strcmp(scene, "packed-before-graph") == 0) captured(i, 1);
    if (strcmp(scene, "threads") == 0) threads(i);
    if (strcmp(scene, "null-stream") == 0) null_stream(i);
    if (strcmp(scene, "contexts") == 0) contexts(i);
  }
  return 0;
}
