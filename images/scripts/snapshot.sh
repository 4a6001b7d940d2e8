# Records the workspace as set-up left it, byte for byte, in a repository outside it. Patches are
# taken against this, so they do not depend on what an agent does to .git or .gitignore.
start=$FAIRTRIAL_PRIVATE/start.git
rm -rf "$start"
git init --quiet --bare --template= "$start"
mkdir "$start/info"
echo '* -text -ident -filter -working-tree-encoding !eol !diff' >"$start/info/attributes"
printf '[core]\n\tcheckStat = minimal\n\ttrustctime = false\n\tquotePath = false\n' >>"$start/config"
for pack in .git/objects/pack/*.{pack,idx}; do
  [ ! -f "$pack" ] || ln "$pack" "$start/objects/pack" 2>/dev/null || cp "$pack" "$start/objects/pack"
done

# Every folder's ignore rules as one list, parents first, so that the deeper ones win.
{
  git ls-files -z --cached --others --exclude-standard -- .gitignore '*/.gitignore' |
    tr '\0' '\n' | awk '{ print length, $0 }' | sort -n | cut -d' ' -f2- |
    while IFS= read -r rules; do
      [ -f "$rules" ] || continue
      folder=/${rules%.gitignore} awk '
        { sub(/\r$/, "") }
        /^#/ || /^ *$/ { next }
        {
          negation = sub(/^!/, "") ? "!" : ""
          anywhere = $0 ~ /\/./ ? "" : "**/"
          sub(/^\//, "")
          print negation ENVIRON["folder"] anywhere $0
        }' <"$rules"
    done
  printf '%s\n' __pycache__/ '*.py[co]' .pytest_cache/ .mypy_cache/ .ruff_cache/ .hypothesis/
} >"$start/ignored"

git ls-files -z --cached --others --exclude-from="$start/ignored" >"$start/paths"
(
  export GIT_DIR=$start GIT_WORK_TREE=$PWD
  while IFS= read -r -d '' path; do
    if [ -f "$path" ] || [ -L "$path" ]; then
      printf '%s\0' "$path"
    elif [ -d "$path" ]; then
      # A submodule, which no patch can change.
      echo "/${path%/}/" >>"$start/ignored"
    fi
  done <"$start/paths" | git update-index --add -z --stdin
  git write-tree >"$start/tree"
)
rm "$start/paths"
