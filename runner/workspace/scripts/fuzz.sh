# As apply.sh, for a patch that only `patch` accepts. It works on copies of the files in $named.
. ./start.sh
copies=$FAIRTRIAL_SCRATCH/copies
mkdir "$copies"
eval "set -- $named"
start_git ls-files -z -- "$@" >"$copies.list"
start_git checkout-index --prefix="$copies/" -z --stdin <"$copies.list"
cd "$copies"
patch -p1 --batch --forward --fuzz=5 --no-backup-if-mismatch --reject-file=- >&2 || exit 1
find . ! -type d -printf '%P\0' >>"$copies.list"
start_git update-index --add --remove --replace -z --stdin <"$copies.list" || exit 1
start_git diff-index --cached --raw --no-renames --no-abbrev -z "$tree"
