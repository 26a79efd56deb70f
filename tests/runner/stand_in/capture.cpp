// Stream capture, and the stand-in's entry points for it and for graphs.

#include "tests/runner/stand_in/capture.h"

#include <utility>

namespace tunerd::stand_in {
namespace {

thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

// Returns whether there was any.
bool spoil_captures(Gpu& gpu, const std::function<bool(const Stream&)>& conflicts) {
  bool any = false;
  for (Stream& stream : gpu.streams) {
    if (stream.capture && conflicts(stream)) any = stream.capture->spoilt = true;
  }
  return any;
}

}  // namespace

CUresult on_stream(CUstream handle, const std::function<void(Gpu&)>& body) {
  return in_context([&](Gpu& gpu) {
    if (handle == nullptr) {
      require(!spoil_captures(gpu, [](const Stream& stream) { return stream.blocks; }),
              CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
      return body(gpu);
    }
    std::optional<Capture>& capture = object_at(gpu.streams, handle).capture;
    if (!capture) return body(gpu);
    require(!capture->spoilt, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    gpu.recording = &capture->graph;
    try {
      body(gpu);
    } catch (const Refusal&) {
      capture->spoilt = true;
      gpu.recording = nullptr;
      throw;
    }
    gpu.recording = nullptr;
  });
}

void require_no_capture_minds() {
  const auto minds = [](const Stream& stream) {
    const Capture& capture = *stream.capture;
    if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED || capture.mode == CU_STREAM_CAPTURE_MODE_RELAXED)
      return false;
    return capture.thread == std::this_thread::get_id() ||
           (thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL && capture.mode == CU_STREAM_CAPTURE_MODE_GLOBAL);
  };
  bool any = false;
  for (Gpu* gpu : all_contexts()) any = spoil_captures(*gpu, minds) || any;
  require(!any, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

void require_no_capture_in(Gpu& gpu) {
  require(!spoil_captures(gpu, [](const Stream&) { return true; }), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

}  // namespace tunerd::stand_in

using namespace tunerd::stand_in;

extern "C" {

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  return when_initialised([&] {
    require(mode != nullptr && *mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
    std::swap(*mode, thread_mode);
  });
}

CUresult cuStreamBeginCapture(CUstream handle, CUstreamCaptureMode mode) {
  return in_context([&](Gpu& gpu) {
    require(handle != nullptr, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    Stream& stream = object_at(gpu.streams, handle);
    require(!stream.capture, CUDA_ERROR_ILLEGAL_STATE);
    stream.capture = {.mode = mode, .thread = std::this_thread::get_id()};
  });
}

CUresult cuStreamIsCapturing(CUstream handle, CUstreamCaptureStatus* status) {
  return in_context([&](Gpu& gpu) {
    require(status != nullptr);
    *status = CU_STREAM_CAPTURE_STATUS_NONE;
    if (handle == nullptr) {
      for (const Stream& stream : gpu.streams)
        require(!stream.capture || !stream.blocks, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    } else if (const std::optional<Capture>& capture = object_at(gpu.streams, handle).capture) {
      *status = capture->spoilt ? CU_STREAM_CAPTURE_STATUS_INVALIDATED : CU_STREAM_CAPTURE_STATUS_ACTIVE;
    }
  });
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph* graph) {
  return in_context([&](Gpu& gpu) {
    require(graph != nullptr);
    *graph = nullptr;
    std::optional<Capture> capture = std::exchange(object_at(gpu.streams, handle).capture, {});
    require(capture.has_value(), CUDA_ERROR_ILLEGAL_STATE);
    require(capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED || capture->thread == std::this_thread::get_id(),
            CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
    require(!capture->spoilt, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    *graph = reinterpret_cast<CUgraph>(&gpu.graphs.emplace_back(std::move(capture->graph)));
  });
}

CUresult cuGraphInstantiate(CUgraphExec* executable, CUgraph graph, unsigned long long flags) {
  return in_context([&](Gpu& gpu) {
    require(executable != nullptr && flags == 0);
    *executable = reinterpret_cast<CUgraphExec>(&gpu.graphs.emplace_back(object_at(gpu.graphs, graph)));
  });
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  return on_stream(stream, [&](Gpu& gpu) {
    require(gpu.recording == nullptr, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    for (const std::function<void()>& node : object_at(gpu.graphs, executable)) gpu.queue(node);
  });
}

}  // extern "C"
