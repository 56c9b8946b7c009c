"""How OpenVINO, oneDNN, TVM, TensorRT and MNN write formats and layouts."""
