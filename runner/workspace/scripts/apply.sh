# Applies the patch on standard input to the snapshot's index, not yet to the files, and prints
# what it changes. All or nothing.
. ./start.sh
start_git apply --cached --whitespace=nowarn - || exit 1
start_git diff-index --cached --raw --no-renames --no-abbrev -z "$tree"
