#!/usr/bin/env bash
# Usage: install-frameworks.sh FOLDER
# Makes two Python environments: FOLDER/torch, with Hugging Face's Trainer and Lightning, and FOLDER/wheels with
# PaddlePaddle and TensorFlow.
# They are apart because Paddle's OpenMP runtime and conda-forge's deadlock at exit in one process.
set -euo pipefail

folder=${1:?usage: install-frameworks.sh FOLDER}
torch=2.13.0
wheels=(paddlepaddle==3.3.1 tensorflow-cpu==2.22.0)
trainers=(transformers==5.27.1 accelerate==1.16.0 lightning==2.6.6 rich==15.0.0 tensorboard==2.22.0 scikit-learn==1.10.0)

make_venv() {
  /usr/bin/python3 -m venv --clear "$folder/$1"
  "$folder/$1/bin/pip" install --quiet "${@:2}"
}

wanted="torch==$torch ${wheels[*]}"
if [[ $(cat "$folder/installed" 2>/dev/null) != "$wanted" ]]; then
  rm -f "$folder/installed-trainers"
  make_venv wheels "${wheels[@]}"
  if command -v micromamba >/dev/null; then
    # conda-forge's CPU build is far smaller than the wheel, which brings CUDA along.
    micromamba create --quiet --yes --prefix "$folder/torch" --override-channels -c conda-forge \
      python=3.12 "pytorch-cpu=$torch" pillow pip tqdm
  else
    make_venv torch "torch==$torch" numpy pillow tqdm
  fi
  echo "$wanted" >"$folder/installed"
fi

if [[ $(cat "$folder/installed-trainers" 2>/dev/null) != "${trainers[*]}" ]]; then
  # With the installed PyTorch named, pip fails rather than replace it.
  "$folder/torch/bin/python" -m pip install --quiet "torch==$torch" "${trainers[@]}"
  echo "${trainers[*]}" >"$folder/installed-trainers"
fi
