#!/usr/bin/env bash
# Usage: install-pythons.sh FOLDER
# Installs conda-forge's build of every supported CPython as FOLDER/3.6 and so on; "t" is free-threaded.
set -euo pipefail

folder=${1:?usage: install-pythons.sh FOLDER}
if ! command -v micromamba >/dev/null; then
  echo "install-pythons.sh needs micromamba; without it, only the Pythons already here are tested." >&2
  exit 0
fi

for version in 2.7 3.6 3.7 3.8 3.9 3.10 3.11 3.12 3.13 3.13t 3.14 3.14t 3.15; do
  [[ ! -x $folder/$version/bin/python ]] || continue
  package="python=$version"
  [[ $version != *t ]] || package="python-freethreading=${version%t}"
  micromamba create --quiet --yes --prefix "$folder/$version" --override-channels -c conda-forge "$package"
done
