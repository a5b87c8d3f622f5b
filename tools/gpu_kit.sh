#!/bin/sh
# Gathers in gpu-kit/ what a build needs beside a compiler, CMake, Python and NumPy, for a machine that has no network.
set -eu
cd "$(dirname "$0")/.."

rm -rf gpu-kit
mkdir -p gpu-kit/python
runtime_packages=$(dpkg-query -W -f='${Depends}\n' libhwy-dev libfmt-dev | grep -oE 'lib(hwy|fmt)[0-9][a-z0-9]*')
# shellcheck disable=SC2086
dpkg -L libhwy-dev libfmt-dev libprotozero-dev libcli11-dev nlohmann-json3-dev libgtest-dev libgmock-dev \
  opencl-c-headers libxxhash-dev $runtime_packages | grep -E '^/usr/(include|lib|share/cmake)/' | sed 's|^/||' |
  tar -C / --no-recursion -T - -cf - | tar -C gpu-kit -xf -
# Configuring builds the bundled libraries.
cmake -S . -B gpu-kit/scratch -G Ninja --log-level=WARNING -DTURNOUT_BUNDLE=ON \
  -DTURNOUT_BUNDLE_DIR="$PWD/gpu-kit/bundle"
rm -rf gpu-kit/scratch gpu-kit/bundle/bin gpu-kit/bundle/share
cp -r "$(.venv/bin/python -c 'import nanobind; print(nanobind.__path__[0])')" gpu-kit/python/
echo "gpu-kit/ takes $(du -sh gpu-kit | cut -f1). Copy it with the checkout, and run make gpu-check there."
