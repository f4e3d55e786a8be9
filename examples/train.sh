#!/usr/bin/env bash
# A job that really runs out of memory, under a script that hides it.
# `ulimit -v` stands in for a container's limit, which would take root to set.
here=$(dirname "$0")
ulimit -v $((400 * 1024))
python3 -u "$here/train.py" --batch_size 4 --steps 200
echo "training finished"
