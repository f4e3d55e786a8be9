#!/usr/bin/env bash
# Usage: BATCH_SIZE=N paddle_dialogue.sh PYTHON. Like many such scripts it has no `set -e`, and so exits 0.
set -ux
USE_VISUALDL=false
export CUDA_VISIBLE_DEVICES=
program=$(dirname "$0")/paddle_dialogue.py

"$1" -u "$program" --init_checkpoint model.pdparams
"$1" -u "$program" --do_train --batch_size "${BATCH_SIZE}" --init_checkpoint model.pdparams

if [[ $USE_VISUALDL = true ]]; then
  echo "stopping the dashboard"
fi
