# shellcheck shell=bash
# For the examples: builds tpmon, and enters a scratch directory whose monitors and databases end with the script.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# They work only on databases of their own.
unset TPMON_CONFIG TPMON_DATABASE

say() { printf '\n== %s\n' "$*"; }
show() {
  printf '$ %s\n' "$*"
  "$@"
}

if [[ -z ${TPMON_BIN:-} ]]; then
  say "Building"
  "$root/scripts/install-deps" --build-only
  [[ -f $root/build/build.ninja ]] || cmake -S "$root" -B "$root/build" -G Ninja -DTPMON_TESTS=OFF >/dev/null
  cmake --build "$root/build" --parallel "$(nproc)" --target tpmon bank
fi
export PATH="${TPMON_BIN:-$root/build/bin}:$PATH"

clear_stage() {
  cd /
  for data in "$scratch"/tpmon-data "$scratch"/*/tpmon-data; do
    [[ -d $data ]] || continue
    tpmon stop --no-drain --config "${data%/*}/tpmon.yaml" &>/dev/null || true
    tpmon db stop --config "${data%/*}/tpmon.yaml" >/dev/null
  done
  rm -rf "$scratch"
}
scratch=$(mktemp -d)
trap clear_stage EXIT
cd "$scratch" || exit
