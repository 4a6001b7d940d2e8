# The shell that a sandbox holds open. Arguments: the workspace, the sandbox's lifetime in
# seconds, and whether it has a process namespace to itself.
#
# request:  VERB NONCE TIMEOUT CAP INPUT_SIZE \n COMMAND \0 INPUT NONCE \n
# reply:    OUTPUT \n NONCE STATUS OUTPUT_SIZE \n
#
# Short commands are served by builtins alone, since starting a program costs more than all the rest.
exec 2>/dev/null
_workdir=$1 _lifetime=$2 _isolated=$3 _count=0 _groups= _setup= _locale=${LC_ALL-}
set --
set -m
# A locale that was loaded here need not be read from a dozen files again by every command.
LC_ALL=C.UTF-8
LC_ALL=${LANG:-C}
LC_ALL=C
_hung_up=75

while :; do
  ((SECONDS < _lifetime)) && read -r -t $((_lifetime - SECONDS)) _verb _nonce _timeout _cap _size ||
    break
  IFS= read -r -d '' _command || break
  _input=/dev/null _output=$FAIRTRIAL_SCRATCH/.output$((++_count)) _status=0
  if ((_size)); then
    _input=$FAIRTRIAL_SCRATCH/.input
    head -c "$_size" >"$_input" || exit 1
  fi
  # Input that was cut short or padded never reaches a command.
  read -r _closing || break
  [ "$_closing" = "$_nonce" ] || exit 1

  if [ "$_verb" = sweep ]; then
    if [ "$_isolated" = yes ]; then kill -9 -1; else kill -9 -- $_groups; fi
    _groups=
    for _old in "$FAIRTRIAL_SCRATCH"/.output*; do [ -f "$_old" ] && : >"$_old"; done
    printf '\n%s 0 0\n' "$_nonce"
    continue
  fi

  [ -n "$_setup" ] || [ ! -f "$FAIRTRIAL_PRIVATE/env.sh" ] ||
    IFS= read -r -d '' _setup <"$FAIRTRIAL_PRIVATE/env.sh"
  (
    unset _nonce _closing LC_ALL
    [ -z "$_locale" ] || export LC_ALL=$_locale
    eval "$_setup"
    cd "$_workdir" 2>/dev/null || cd "$FAIRTRIAL_SCRATCH"
    eval "$_command"
  ) <"$_input" >"$_output" 2>&1 &
  _job=$!
  # Nothing is sent while a command runs, so this read ends at the timeout or with the driver.
  (read -r -t "$_timeout"; kill -9 -- "-$_job") <&0 >/dev/null &
  _watchdog=$!
  wait "$_job"
  _status=$?
  kill -9 "$_watchdog"
  wait "$_watchdog"
  kill -0 -- "-$_job" && _groups="$_groups -$_job"

  # A variable cannot hold a NUL, so short output is read as the pieces between them.
  _pieces=() _text= _total=0 _short=$((_cap < 32768 ? _cap + 1 : 32768))
  [ ! -f "$_output" ] || while ((_total < _short && ${#_pieces[@]} < 256)) &&
    IFS= read -r -d '' -n $((_short - _total)) _text; do
    _pieces+=("$_text")
    ((_total += ${#_text} + 1))
  done <"$_output"
  if ((_total < _short && ${#_pieces[@]} < 256)); then
    ((${#_pieces[@]} == 0)) || printf '%s\0' "${_pieces[@]}"
    printf %s "$_text"
    ((_total += ${#_text}))
  elif _total=$(wc -c <"$_output") && ((_total <= _cap)); then
    head -c "$((_total))" "$_output"
  else
    head -c $((_cap / 2)) "$_output"
    tail -c $((_cap - _cap / 2)) "$_output" | head -c $((_cap - _cap / 2))
  fi
  [ ! -f "$_output" ] || : >"$_output"
  ((_size)) && : >"$_input"
  printf '\n%s %s %s\n' "$_nonce" "$_status" "$((_total))"
done
[ -z "$_groups" ] || kill -9 -- $_groups
exit "$_hung_up"
