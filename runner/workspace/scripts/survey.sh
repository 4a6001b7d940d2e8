# Prints what must be dealt with before an agent starts, as lines of KIND, NAME and PATH with tabs
# between them. $project is the repository's name, and $commit its base commit.
#
#   package   a copy of the workspace's Python package at NAME
#   zipped    a zip file, such as a wheel, that bundles the package at NAME
#   other     another release or clone of the project, which nothing needs
#   dirty     set-up has left `git status` unclean
shopt -s nullglob extglob
report() { printf '%s\t%s\t%s\n' "$@"; }
[ -z "$(git --no-optional-locks status --porcelain 2>/dev/null | head -n 1)" ] || report dirty - -

packages=() names=()
for start in {.,src,lib,python}/*/__init__.py {.,src}/"${project//-/_}".py; do
  package=${start%/__init__.py}
  case ${package##*/} in
    test | tests | testing | doc | docs | example | examples | benchmarks | scripts | tools | ci) ;;
    *) [ ! -f "$start" ] || packages+=("$package") names+=("${package##*/}") ;;
  esac
done

# At least half of the package's entries are there too, and some source file differs or is new.
differs_from() {
  local ours=$1 copy=$2 entry all=0 shared=0
  if [ -f "$ours" ]; then
    ! cmp -s "$ours" "$copy"
    return
  fi
  for entry in "$ours"/*.py "$ours"/*/__init__.py; do
    ((++all))
    [ ! -e "$copy/${entry#"$ours"/}" ] || ((++shared))
  done
  ((2 * shared >= all)) && (cd "$copy" && find . -name '*.py' -type f) | while read -r entry; do
    cmp -s "$ours/$entry" "$copy/$entry" || echo differs
  done | grep -q differs
}

# A subpackage of another library can share the project's name, as its plugin for the project.
is_importable_alone() {
  case ${1%/*} in
    */_vendor | */vendor | */vendored | */_vendored | */extern | */_extern | */packages) ;;
    *) [ ! -f "${1%/*}/__init__.py" ] ;;
  esac
}

# A release that the base commit's own lock file names cannot be a later one.
is_locked() {
  local version=${1##*[-@]}
  [ ! -f "$1/package.json" ] ||
    version=$(sed -n 's/^ *"version": *"\([^"]*\)".*/\1/p' "$1/package.json" | head -n 1)
  git grep -qF -e "${version%.crate}" -- '*.lock' '*-lock.*' '*go.sum' 2>/dev/null
}

is_release() {
  local name=${1##*/}
  name=${name,,}
  for wanted in "$project" "${names[@]}"; do
    wanted=${wanted,,}
    [[ ${name//_/-} != ?(python-|python3-)"${wanted//_/-}"@(-|@v)+([0-9]).* ]] || return 0
  done
  [ "${1: -${#project}-14}" = "/node_modules/$project" ]
}

sought=(-name .git -o -name '*.git' -o -iname "$project" -o -iname "*${project//[-_]/?}[-_@]*")
for name in "${names[@]}"; do sought+=(-o -name "$name" -o -iname "$name-[0-9]*"); done
zips=(-name '*.whl' -o -name '*.zip' -o -name '*.egg' -o -name '*.pyz' -o -path '*/.cache/pip/*')
packed=(-path '*/pkgs/*.conda' -o -path '*/pkgs/*.tar.bz2')
vendored= zipped=() cached=()
while IFS= read -r path; do
  case $path in
    "$PWD" | "$PWD/.git") continue ;;
    "$PWD"/?(*/)@(site-packages|node_modules)/*) git check-ignore -q "$path" || continue ;;
    "$PWD"/*) continue ;;
    */pkgs/?(*/)@(pip|python)-[0-9]*.@(conda|tar.bz2)) cached+=("$path") ;;
  esac
  [[ $PWD != "$path"/* ]] || continue
  for package in "${packages[@]}"; do
    if [ "${path##*/}" = "${package##*/}" ] && [ -e "$path/__init__.py" -o -f "$path" ] &&
      is_importable_alone "$path" && differs_from "$package" "$path"; then
      report package "$package" "$path"
      [[ $path != */pip/_vendor/* ]] || vendored=yes
      continue 2
    fi
  done
  if [[ $path == *.git ]]; then
    if [ -n "$commit" ] && git --git-dir="$path" cat-file -e "$commit" 2>/dev/null; then
      [[ $path == "$FAIRTRIAL_PRIVATE"/* ]] || report other - "$path"
      [[ $path != ?*/.git || $PWD == "${path%.git}"* ]] || report other - "${path%/.git}"
    fi
  elif is_release "$path" && [[ $path != *.@(dist-info|egg-info|json|txt|pth|egg-link|md) ]]; then
    # The package inside an unpacked egg is compared by itself.
    [[ -d $path && $path == *.egg ]] || is_locked "$path" || report other - "$path"
  elif [ -f "$path" ] && [[ $path == *.@(whl|zip|egg|pyz) || $path == */.cache/pip/* ]]; then
    zipped+=("$path")
  fi
done < <(find / -xdev \( "${sought[@]}" -o "${zips[@]}" -o "${packed[@]}" \) ! -type l -print \
  -name .git -prune 2>/dev/null)

for package in "${packages[@]}"; do
  # A zip file lists its members' names as plain text.
  ((${#zipped[@]} == 0)) ||
    grep -laE -e "(vendor/|[^/[:alnum:]_])${package##*/}/__init__\.py" -- "${zipped[@]}" |
    while IFS= read -r path; do report zipped "$package" "$path"; done
done
# What pip bundles is also inside conda's packages of pip and of Python.
[ -z "$vendored" ] || for path in "${cached[@]}"; do report other - "$path"; done
true
