# The shell that a sandbox holds open. Arguments: the workspace, the sandbox's lifetime in
# seconds, and whether it has a process namespace to itself.
#
# request:  VERB NONCE TIMEOUT CAP INPUT_SIZE \n COMMAND \0 INPUT NONCE \n
# reply:    OUTPUT \n NONCE STATUS OUTPUT_SIZE \n
#
# `run` gives both outputs. `query` gives standard output, or standard error if the command fails.
# `sweep` ends all that commands have left running.
#
# Short commands are served by builtins alone, since starting a program costs more than all the rest.
# Nothing is sent while a request is served, so a read of the input ends only with the driver.
exec 2>/dev/null
_workdir=$1 _lifetime=$2 _isolated=$3 _groups= _setup= _pipe= _locale=${LC_ALL-}
# A shell that is started again must not meet the files of the one before.
_count=$((RANDOM << 30 | RANDOM << 15))
set --
set -m
# A locale that was loaded here need not be read from a dozen files again by every command.
LC_ALL=C.UTF-8
LC_ALL=${LANG:-C}
LC_ALL=C
_hung_up=75 _killed=137

# Reads under $1 bytes within a second, with `read`'s further options, and succeeds if that was all.
# A variable cannot hold a NUL, so they are kept as the pieces between NULs.
_take() {
  local got room began=$SECONDS
  while _text= && ((room = $1 - _total, room > 0 && ${#_pieces[@]} < 64 && SECONDS == began)); do
    IFS= read -r -d '' -n "$room" "${@:2}" _text
    ((got = $?, _total += ${#_text}))
    ((got == 0 && ${#_text} < room)) || return $((got != 1))
    _pieces+=("$_text")
    ((++_total))
  done
  return 1
}
_give() { { ((${#_pieces[@]} == 0)) || printf '%s\0' "${_pieces[@]}"; } && printf %s "$_text"; }

# Waits for the process $1. After $2 seconds, or once the driver hangs up, $3 is killed.
_await() {
  local watchdog status
  if kill -0 "$1"; then
    (read -r -t "$2"; kill -9 -- "$3") <&0 >/dev/null &
    watchdog=$!
  fi
  wait "$1"
  status=$?
  [ -z "$watchdog" ] || { kill -9 "$watchdog"; wait "$watchdog"; }
  return "$status"
}

_give_file() {
  _pieces=() _total=0
  if _take $((_cap < 32768 ? _cap + 1 : 32768)) <"$1"; then
    _give
  elif _total=$(wc -c <"$1") && ((_total <= _cap)); then
    head -c "$((_total))" "$1"
  else
    head -c $((_cap / 2)) "$1"
    tail -c $((_cap - _cap / 2)) "$1" | head -c $((_cap - _cap / 2))
  fi
}

_sweep() {
  local old tries=0
  if [ "$_isolated" = yes ]; then
    # Until they are gone, they may still write, and they count toward the limit on processes.
    while kill -9 -1 && ((++tries < 1000)); do read -r -t 0.005; done
  else
    kill -9 -- $_groups
  fi
  _groups=
  for old in "$FAIRTRIAL_SCRATCH"/.output*; do [ -f "$old" ] && : >"$old"; done
}

# Were the output a file, a program that opened /dev/stderr would empty it.
_open_pipe() {
  [ -p "$_pipe" ] || { _pipe=$_file.pipe; mkfifo -m 622 "$_pipe"; } || exit 1
  exec 5<>"$_pipe" 3<"$_pipe" 4>"$_pipe" 5>&- || exit 1
}

# Sees the job $1 to its end, and prints its output.
_collect() {
  local copier patience=5
  _pieces=() _text=
  # Before bash 5.2, a read that times out can drop a byte.
  if ((BASH_VERSINFO * 100 + BASH_VERSINFO[1] < 502)) ||
    ! _take $((_cap < 1024 ? _cap + 1 : 1024)) -u 3 -t 0.25; then
    : >"$_file"
    (_give && cat; exit) <&3 >>"$_file" &
    copier=$!
  fi
  exec 3<&-
  _await "$1" "$_timeout" "-$1"
  _status=$?
  kill -0 -- "-$1" && _groups="$_groups -$1" patience=1
  if [ -n "$copier" ]; then
    _await "$copier" "$patience" "$copier"
    case $? in
      0) ;;
      # What was left running still holds the pipe. It keeps that one, and its `cat`.
      "$_killed") _pipe= _groups="$_groups -$copier" ;;
      *) _pipe= _status=$((_status ? _status : 1)) ;;
    esac
  fi

  if [ "$_verb" = query ] && ((_status)); then
    _give_file "$_file.errors"
  elif [ -n "$copier" ]; then
    _give_file "$_file"
  else
    _give
  fi
  [ -z "$copier" ] || : >"$_file"
}

while :; do
  ((SECONDS < _lifetime)) && read -r -t $((_lifetime - SECONDS)) _verb _nonce _timeout _cap _size ||
    break
  IFS= read -r -d '' _command || break
  _input=/dev/null _status=0 _total=0
  if ((_size)); then
    _input=$FAIRTRIAL_SCRATCH/.input
    head -c "$_size" >"$_input" || exit 1
  fi
  # Input that was cut short or padded never reaches a command.
  read -r _closing || break
  [ "$_closing" = "$_nonce" ] || exit 1

  if [ "$_verb" = sweep ]; then
    _sweep
  else
    [ -n "$_setup" ] || [ ! -f "$FAIRTRIAL_PRIVATE/env.sh" ] ||
      IFS= read -r -d '' _setup <"$FAIRTRIAL_PRIVATE/env.sh"
    _file=$FAIRTRIAL_SCRATCH/.output$((++_count))
    _open_pipe
    (
      exec 3<&- 4>&-
      [ "$_verb" = run ] || exec 2>"$_file.errors"
      unset _nonce _closing LC_ALL
      unset -f _take _give _await _give_file _sweep _open_pipe _collect
      [ -z "$_locale" ] || export LC_ALL=$_locale
      eval "$_setup" >&2
      cd "$_workdir" 2>/dev/null || cd "$FAIRTRIAL_SCRATCH"
      eval "$_command"
    ) <"$_input" >&4 2>&4 &
    exec 4>&-
    _collect $!
  fi
  ((_size)) && : >"$_input"
  printf '\n%s %s %s\n' "$_nonce" "$_status" "$((_total))"
done
[ -z "$_groups" ] || kill -9 -- $_groups
exit "$_hung_up"
