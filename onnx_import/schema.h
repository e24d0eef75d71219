// The messages of an ONNX file. The build generates them from ONNX's own schema.
#pragma once

#include <onnx-ml.pb.h>  // IWYU pragma: export
