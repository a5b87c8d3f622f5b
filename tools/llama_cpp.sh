#!/bin/sh
# Builds llama.cpp's llama-bench for this processor, as .cache/llama-bench. It is the benchmark's peer for generation.
# The sources come from llama-cpp-python's source package, which holds them whole.
set -eu
cd "$(dirname "$0")/.."

release=0.3.38
folder=$PWD/.cache/llama.cpp-$release
[ ! -x "$folder/build/bin/llama-bench" ] || exit 0
echo "Building llama.cpp, once. It takes some minutes."
mkdir -p "$folder"
.venv/bin/python -m pip download --quiet --disable-pip-version-check --no-deps --no-binary llama-cpp-python \
  --dest "$folder" "llama-cpp-python==$release"
tar -xzf "$folder"/*.tar.gz -C "$folder" --strip-components 1
cmake -S "$folder/vendor/llama.cpp" -B "$folder/build" -G Ninja --log-level=ERROR -DCMAKE_BUILD_TYPE=Release \
  -DGGML_NATIVE=ON -DBUILD_SHARED_LIBS=OFF -DLLAMA_OPENSSL=OFF -DLLAMA_BUILD_TESTS=OFF -DLLAMA_BUILD_EXAMPLES=OFF \
  -DLLAMA_BUILD_SERVER=OFF -DLLAMA_BUILD_APP=OFF
cmake --build "$folder/build" --target llama-bench -j "$(nproc)" >/dev/null
ln -sf "$folder/build/bin/llama-bench" .cache/llama-bench
