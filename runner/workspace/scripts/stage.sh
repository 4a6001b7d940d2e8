# Brings the snapshot's index up to date with the workspace. New files are taken smallest first
# until they come to $max_bytes or $max_files; a line names each one left out.
. ./start.sh
cd "$workdir" || exit 1
start_git add --update --ignore-errors 2>/dev/null
new=()
list_new() {
  start_git ls-files -z --others --exclude-from="$start/ignored"
  # What the agent added to its own repository counts even where it is ignored.
  if [ .git/index -nt "$start/tree" ]; then
    git ls-files -z --cached --ignored --exclude-from="$start/ignored" 2>/dev/null
  fi
}
while IFS= read -r -d '' path; do
  case $path in
    *.py[co] | *$'\n'*) ;;
    # A repository inside the workspace: its files count, its .git does not.
    */) while IFS= read -r -d '' inner; do new+=("$inner"); done < <(
      find "./$path" \( -name .git -o -name __pycache__ \) -prune -o \( -type f -o -type l \) -print0) ;;
    *) [ ! -f "$path" ] && [ ! -L "$path" ] || new+=("$path") ;;
  esac
done < <(list_new)
if ((${#new[@]})); then
  sizes=(stat -c '%s %n')
  [[ $OSTYPE != darwin* ]] || sizes=(stat -f '%z %N')
  # A crowded folder, such as a virtual environment, must not push a lone source file out.
  printf '%s\0' "${new[@]#./}" | xargs -0 "${sizes[@]}" -- 2>/dev/null | awk '
    {
      line[NR] = $0
      folder = substr($0, index($0, " ") + 1)
      sub(/\/.*/, "", folder)
      crowd[home[NR] = folder]++
    }
    END { for (n = 1; n <= NR; n++) print crowd[home[n]], line[n] }' | sort -k1,1n -k2,2n | {
    total=0 count=0
    while IFS= read -r line; do
      line=${line#* }
      if ((total + ${line%% *} <= max_bytes && count < max_files)); then
        ((total += ${line%% *}, ++count))
        printf '%s\0' "${line#* }"
      else
        printf 'left out: %s\n' "${line#* }" >&4
      fi
    done
  } | start_git update-index --add --replace -z --stdin 2>/dev/null || exit 1
fi 4>&1
