# Prints the patch from the starting tree to the workspace as it is now.
. ./stage.sh
start_git diff-index --cached --patch --binary --no-renames "$tree"
