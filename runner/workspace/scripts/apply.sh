# Applies the patch on standard input to the snapshot's index, not yet to the files, and prints
# what it changes. All or nothing.
. ./start.sh
. ./apply_to_index.sh
patch=$FAIRTRIAL_SCRATCH/given.diff
cat >"$patch"
apply_to_index "$patch" || { [ -n "$lenient" ] && apply_to_index $lenient "$patch"; } || exit 1
start_git diff-index --cached --raw --no-renames --no-abbrev -z "$tree"
