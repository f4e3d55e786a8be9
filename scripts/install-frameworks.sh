#!/usr/bin/env bash
# Usage: install-frameworks.sh FOLDER. Makes a Python environment with PyTorch, PaddlePaddle and TensorFlow.
set -euo pipefail

folder=${1:?usage: install-frameworks.sh FOLDER}
torch=2.13.0
others=(paddlepaddle==3.3.1 tensorflow-cpu==2.22.0 pillow tqdm)
wanted="torch==$torch ${others[*]}"
[[ $(cat "$folder/installed" 2>/dev/null) != "$wanted" ]] || exit 0

if command -v micromamba >/dev/null; then
  # conda-forge's CPU build is a tenth the size of the wheel, which brings CUDA along.
  micromamba create --quiet --yes --prefix "$folder" --override-channels -c conda-forge \
    python=3.12 "pytorch-cpu=$torch" pip
else
  python3 -m venv "$folder"
  others+=("torch==$torch")
fi
"$folder/bin/python" -m pip install --quiet "${others[@]}"
echo "$wanted" >"$folder/installed"
