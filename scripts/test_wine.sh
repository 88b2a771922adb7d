#!/usr/bin/env bash
# Run the tests that need no TensorFlow on Windows Python, under Wine. Arguments go to pytest.
# Needs micromamba, and Debian's wine, wine64 and gcc-mingw-w64-x86-64.
set -euo pipefail
cd "$(dirname "$0")/.."
home=$PWD/build/wine
export WINEPREFIX=$home/prefix WINEDEBUG=-all
# Wine 8's own C library lacks functions that NumPy needs, so use the one that comes with Python.
export WINEDLLOVERRIDES=ucrtbase=n,b
version=$(cat .python-version)

if [ ! -e "$home/ready" ] || [ pyproject.toml -nt "$home/ready" ]; then
  rm -rf "$home"
  mkdir -p "$home"
  micromamba create --quiet --yes --prefix "$home/python" --platform win-64 \
    --channel conda-forge python="$version"
  # pip would not see that colorama and tzdata are needed on Windows.
  "${PYTHON:-python3}" -m pip install --quiet --target "$home/python/Lib/site-packages" \
    --platform win_amd64 --python-version "$version" --only-binary=:all: \
    ".[parquet]" colorama hypothesis pytest tzdata
  rm -r "$home/python/Lib/site-packages/cifar2tfrecord"
  # Wine 8 crashes in these two. `platform` and `shutil` do without them.
  rm "$home/python/DLLs/_wmi.pyd"
  echo "import _winapi; del _winapi.CopyFile2" > "$home/python/Lib/site-packages/sitecustomize.py"

  # Wine 8 lacks this library, which extensions written in Rust need for random numbers.
  x86_64-w64-mingw32-gcc -shared -o "$home/python/bcryptprimitives.dll" -x c - -ladvapi32 <<'C'
#include <windows.h>
BOOLEAN NTAPI SystemFunction036(PVOID buffer, ULONG size);
__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE buffer, SIZE_T size) {
    return SystemFunction036(buffer, (ULONG)size);
}
C
  touch "$home/ready"
fi

export WINEPATH="Z:$home/python;Z:$home/python/Library/bin" PYTHONPATH="Z:$PWD"
# Python under Wine needs a pipe for its output, and some input.
echo | wine "$home/python/python.exe" -m pytest -p no:cacheprovider \
  --ignore tests/test_load_dataset.py --ignore tests/test_read_and_decode.py \
  --ignore tests/test_remote_workers.py --ignore tests/test_docs.py \
  --ignore tests/test_recipes.py "$@" 2>&1 | cat
