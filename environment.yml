# Everything that building and testing needs, the compiler included.
name: tunerd
channels: [conda-forge, nodefaults]
dependencies:
  - cxx-compiler=2.0.0
  - gxx=15.3.0
  - binutils=2.46.1
  - sysroot_linux-64=2.28
  - cmake=4.4.4
  - ninja=1.13.2
  - ccache=4.14
  - libgrpc=1.83.1
  - libprotobuf=7.35.1
  - openssl=3.6.5
  - libxgboost=3.4.2=cpu*
  - llvmdev=22.1.2
  - lld=22.1.2
  - zlib=1.3.2
  # CUDA 12.9 is the last release that compiles for sm_61 and sm_70.
  - cuda-version=12.9
  - cuda-nvrtc-dev=12.9.86
  - cuda-cudart-dev=12.9.79
  - cuda-crt-dev_linux-64=12.9.86
  - libsqlite=3.54.1
  - libzip=1.12.1
  - libonnx=1.22.0
  - nlohmann_json=3.12.0
  - rapidjson=1.1.0.post20250205
  - cli11=2.7.2
  - spdlog=1.17.0
  - cpp-httplib=0.43.2
  - catch2=3.16.0
  # The peers of the CPU benchmarks.
  - onednn=3.13.4
  - openblas=0.3.34
  - eigen=5.0.1
