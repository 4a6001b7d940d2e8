# Applies a patch file to the snapshot's index, all or nothing, with any further options of
# `git apply`. If set-up changed a file that the patch needs as the base commit has it, every file
# of the patch is taken from that commit.
apply_to_index() {
  local base entry path
  start_git apply --cached --whitespace=nowarn "$@" && return
  base=$(git -c safe.directory='*' rev-parse --verify --quiet 'HEAD^{tree}' 2>/dev/null) || return 1
  (
    export GIT_INDEX_FILE=$FAIRTRIAL_SCRATCH/base.index
    start_git read-tree "$base" && start_git apply --cached --whitespace=nowarn "$@" &&
      start_git diff-index --cached --raw --no-renames --no-abbrev -z "$base"
  ) >"$FAIRTRIAL_SCRATCH/base.changes" 2>/dev/null || return 1
  while IFS= read -r -d '' entry && IFS= read -r -d '' path; do
    set -- $entry
    printf '%s %s\t%s\0' "$2" "$4" "$path"
  done <"$FAIRTRIAL_SCRATCH/base.changes" | start_git update-index -z --index-info
}
