# Makes the workspace as it is now the starting tree.
. ./stage.sh
start_git write-tree >"$start/tree"
