#!/usr/bin/env bash
# Usage: install-frameworks.sh FOLDER
# Makes two Python environments: FOLDER/torch, and FOLDER/wheels with PaddlePaddle and TensorFlow.
# They are apart because Paddle's OpenMP runtime and conda-forge's deadlock at exit in one process.
set -euo pipefail

folder=${1:?usage: install-frameworks.sh FOLDER}
torch=2.13.0
wheels=(paddlepaddle==3.3.1 tensorflow-cpu==2.22.0)
wanted="torch==$torch ${wheels[*]}"
[[ $(cat "$folder/installed" 2>/dev/null) != "$wanted" ]] || exit 0

make_venv() {
  /usr/bin/python3 -m venv --clear "$folder/$1"
  "$folder/$1/bin/pip" install --quiet "${@:2}"
}

make_venv wheels "${wheels[@]}"
if command -v micromamba >/dev/null; then
  # conda-forge's CPU build is far smaller than the wheel, which brings CUDA along.
  micromamba create --quiet --yes --prefix "$folder/torch" --override-channels -c conda-forge \
    python=3.12 "pytorch-cpu=$torch" pillow tqdm
else
  make_venv torch "torch==$torch" numpy pillow tqdm
fi
echo "$wanted" >"$folder/installed"
