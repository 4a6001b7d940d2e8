# Undoes what place.sh did in the workspace, last change first.
placed=$FAIRTRIAL_SCRATCH/placed
git() { command git -c safe.directory='*' "$@" 2>/dev/null; }
for ((number = $(cat "$placed/count"); number > 0; number--)); do
    IFS= read -r path 2>/dev/null <"$placed/$number.path" || continue
    rm -rf -- "$path"
    if [ -e "$placed/$number.old" ] || [ -L "$placed/$number.old" ]; then
        case $path in */*) mkdir -p -- "${path%/*}" ;; esac
        mv -- "$placed/$number.old" "$path"
    fi
done
git update-index -z --no-skip-worktree --stdin <"$placed/tracked"
exclude=$(git rev-parse --git-path info/exclude) && cat "$placed/exclude" >"$exclude"
