#pragma once

// The rules of stream capture, as cuda.h has them at cuThreadExchangeStreamCaptureMode and
// cuStreamIsCapturing.

#include "tests/runner/stand_in/gpu.h"

namespace tunerd::stand_in {

// Runs the body of an entry point that queues work. If the stream is capturing, the work goes to its graph,
// and a refusal spoils that.
CUresult on_stream(CUstream stream, const std::function<void(Gpu&)>& body);

// For a call that is "potentially unsafe": refused, and the captures spoilt, unless the modes allow it.
// cuda.h names only allocation. To be strict, loading a module and every copy that waits count too.
void require_no_capture_minds();

// For a call that waits for a whole context.
void require_no_capture_in(Gpu& gpu);

}  // namespace tunerd::stand_in
