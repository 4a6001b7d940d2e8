# Prints the patch that capture.sh has just printed, with every file in git's ASCII form for binaries.
. ./start.sh
start_git -c diff.default.binary=true -c core.quotePath=true \
  diff-index --cached --patch --binary --no-renames "$tree"
