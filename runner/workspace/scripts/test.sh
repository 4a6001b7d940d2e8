# Unpacks the grader's kit from standard input, writes the patch's files and the hidden tests,
# and runs $command. An empty report appears only once all of that is in place.
. ./start.sh
. ./apply_to_index.sh
kit=$FAIRTRIAL_SCRATCH workdir=$PWD
tar -xof - -C "$kit" || exit 1

# Makes the paths in two of the kit's lists be what the index says, whatever is in their way.
force() {
  local path
  while IFS= read -r -d '' path; do
    rm -rf -- "$path" || return 1
    [[ $path != */* ]] || rmdir -p -- "${path%/*}" 2>/dev/null
  done <"$kit/$1.deleted"
  [ ! -s "$kit/$1.written" ] || start_git checkout-index --force -z --stdin <"$kit/$1.written"
}

force_hidden_tests() (
  cd "$workdir" && force hidden && { [ ! -d "$kit/hidden" ] || cp -Rf "$kit/hidden/." .; }
)

begin_tests() {
  export FAIRTRIAL_KEY=$kit/key FAIRTRIAL_REPORT=$kit/report FAIRTRIAL_PROBE=$kit/probe
  export PYTHONPATH=$kit/probe${PYTHONPATH:+:$PYTHONPATH}
  if [ -f "$kit/changed" ]; then
    export FAIRTRIAL_WATCH=$kit
    # An unknown command may set a PYTHONPATH of its own. Only a sandbox's Python is written to.
    local start="import sys; sys.path.append('$kit/probe'); import _probe_start" bin site
    [ "$kit" != /run/fairtrial ] || for bin in ${PATH//:/ }; do
      for site in "$bin"/../lib/python[23]*/*-packages; do
        echo "$start" 2>/dev/null >"$site/_probe.pth"
      done
    done
  fi
  : >"$kit/report"
}

[ ! -s "$kit/put-back" ] || start_git update-index -z --index-info <"$kit/put-back" || exit 1
[ ! -s "$kit/tests.diff" ] || apply_to_index --ignore-whitespace "$kit/tests.diff" || exit 1
force patch || exit 1

if [ -n "$official" ]; then
  # The benchmark's script adds the tests its own way, and calls this where they start.
  at_test_start() {
    set +ux
    force_hidden_tests || exit 1
    begin_tests
    echo "$official"
    set -ux
  }
  # A shell of its own, since some log parsers read the commands that it traces.
  printf '%s\n' "$(declare -f; declare -p kit workdir start official)" 'set -uxo pipefail' \
    "$command" >"$kit/official.sh"
  exec bash "$kit/official.sh" </dev/null
fi
force_hidden_tests || exit 1
if [ -n "$build" ]; then
  bash -ec "$build" </dev/null || exit 1
  force_hidden_tests || exit 1
fi
begin_tests
eval "$command" </dev/null
