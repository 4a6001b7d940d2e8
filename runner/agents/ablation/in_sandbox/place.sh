# Unpacks a variant's files from standard input, and does with each what `list` says.
# What they displace in the workspace is kept for restore.sh. Git is told to overlook them, or
# `git status` and `git diff` would show the agent the experiment, and `git stash` would undo it.
set -e
placed=$FAIRTRIAL_SCRATCH/placed
mkdir -p "$placed"
tar -xmof - -C "$placed"
git() { command git -c safe.directory='*' --literal-pathspecs "$@" 2>/dev/null; }
exclude=$(git rev-parse --git-path info/exclude) || exclude=$placed/no-repository
number=0
while IFS= read -r -d '' action && IFS= read -r -d '' path; do
    number=$((number + 1))
    if [ "$action" = extend ] && { [ ! -f "$path" ] || [ -L "$path" ]; }; then continue; fi
    case $path in
    '~/'*) path=$HOME/${path#'~/'} ;;
    /*) ;;
    *)
        if [ -e "$path" ] || [ -L "$path" ]; then cp -a -- "$path" "$placed/$number.old"; fi
        printf '%s\n' "$path" >"$placed/$number.path"
        printf '%s\0' "$path" >>"$placed/changed"
        printf '/%s\n' "$path" >>"$placed/ignored"
        ;;
    esac
    case $action in put | remove) rm -rf -- "$path" ;; esac
    case $path in */*) [ "$action" = remove ] || mkdir -p -- "${path%/*}/" ;; esac
    case $action in
    put) mv -- "$placed/$number" "$path" ;;
    append | extend) cat "$placed/$number" >>"$path" ;;
    esac
done <"$placed/list"
echo "$number" >"$placed/count"

[ -e "$placed/changed" ] || exit 0
mkdir -p "${exclude%/*}"
touch "$exclude"
cp "$exclude" "$placed/exclude"
{ echo; sed 's/[][*?\\]/\\&/g' "$placed/ignored"; } >>"$exclude"
while IFS= read -r -d '' path; do
    git ls-files -z -- "$path" || true
done <"$placed/changed" >"$placed/tracked"
git update-index -z --skip-worktree --stdin <"$placed/tracked" || true
