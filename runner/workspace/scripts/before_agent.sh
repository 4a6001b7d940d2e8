# Readies a container for an agent. Standard input is what survey.sh printed.
# Many agents run each command in a login shell, whose profile would reset PATH.
[ -d /etc/profile.d ] || mkdir -p /etc/profile.d
{
  [ ! -f "$FAIRTRIAL_PRIVATE/env.sh" ] || echo ". $FAIRTRIAL_PRIVATE/env.sh"
  printf 'export PATH=%q\n' "$PATH"
} >/etc/profile.d/zz-task.sh

# pip and conda import these as they start, and an older release would not do for them.
needs_stand_in() {
  local own
  own=$(command -v python)
  [[ ${1##*/} == requests || ${1##*/} == urllib3 ]] &&
    [[ $1 == */_vendor/* || $1 != "${own%/bin/python}"/lib/* ]]
}

while IFS=$'\t' read -r kind package path; do
  case $kind in
    dirty)
      # As in the official images, what set-up changed is one commit on top of the base.
      git ls-files --others --exclude-standard --directory | sed 's/[][*?\\]/\\&/g; s,^,/,' \
        >>.git/info/exclude
      git -c gc.auto=0 -c maintenance.auto=false commit --quiet --all --no-verify \
        --message="$set_up" >/dev/null
      ;;
    package)
      rm -rf -- "$path"
      if needs_stand_in "$path"; then
        printf %s "$stand_in" >"$path.py"
      elif [ -d "${path%/*}" ]; then
        ln -s "$PWD/${package#./}" "$path"
        name=${path##*/}
        rm -f -- "${path%/*}/__pycache__/${name%.py}".*
      fi
      ;;
    zipped) python3 -ISc "$unbundle" "$path" "${package##*/}" "$stand_in" || rm -f -- "$path" ;;
    other) rm -rf -- "$path" ;;
  esac
done 2>/dev/null
true
