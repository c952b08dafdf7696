# shellcheck shell=bash

# with_sanitizer_reports BUILD COMMAND...: runs the command, and fails if it does or if a sanitizer has reported.
with_sanitizer_reports() {
  # Reports go to files, because many come from monitors that a test expects to die.
  local reports=$PWD/$1/reports status=0
  shift
  rm -rf "$reports" && mkdir -p "$reports"
  # The monitor handles a service's crash itself, and one test preloads a library ahead of the sanitizer's.
  local common="log_path='$reports/report':handle_segv=0:use_sigaltstack=0"
  # Beside AddressSanitizer, only the summary of undefined behaviour reaches those files.
  TSAN_OPTIONS=$common UBSAN_OPTIONS=$common:print_summary=1 ASAN_OPTIONS=$common:verify_asan_link_order=0 "$@" ||
    status=$?
  if [[ -n $(ls "$reports") ]]; then
    head --lines 60 "$reports"/*
    return 1
  fi
  return "$status"
}
