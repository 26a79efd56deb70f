# PyTorch and ONNX Runtime, for the checks that read real models.
name: tunerd-pytorch
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12.15
  - pytorch-cpu=2.10.0
  - torchvision=0.25.0=cpu*
  - onnx=1.21.0
  - onnxscript=0.5.6
  - onnxruntime=1.24.2=*cpu
  - numpy=2.5.4
  - scipy=1.18.1
  - pytest=9.1.1
  - pip=26.2.1
