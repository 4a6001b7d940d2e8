# Runs the task's test script. With $installs set to `note`, each plain installation that succeeds
# is listed in $installed. With `skip`, those are not repeated: this image holds their result.
install_once() {
  local list=$FAIRTRIAL_INSTALLED
  if ! [[ "$*" =~ ^[a-z3-]+\ (-[a-z]+\ )*(update|install)($|\ ) ]] || [[ "$*" =~ /|\ \.|\ -[rec]|--(req|edit|target|con) ]]; then
    command "$@"
  elif [ "$FAIRTRIAL_INSTALLS" = note ]; then
    command "$@" && { echo "$*" >>"$list" || :; } 2>/dev/null
  elif [[ $'\n'$(cat "$list" 2>/dev/null)$'\n' != *$'\n'"$*"$'\n'* ]]; then
    command "$@"
  fi
}
if [ -n "$installs" ]; then
  export FAIRTRIAL_INSTALLS=$installs FAIRTRIAL_INSTALLED=$installed
  export -f install_once
  for tool in apt-get apt pip pip3; do
    ! type -P "$tool" >/dev/null || { eval "$tool() { install_once $tool \"\$@\"; }"; export -f "$tool"; }
  done
fi
/tests/test.sh >/logs/verifier/test-stdout.txt 2>&1
