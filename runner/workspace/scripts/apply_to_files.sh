# Applies the patch on standard input to the workspace's files, or else to those files as the base
# commit has them, or else with fuzz.
patch=$FAIRTRIAL_SCRATCH/given.diff
cat >"$patch"
onto_base() (
  export GIT_INDEX_FILE=$FAIRTRIAL_SCRATCH/base.index
  changed() { git diff-index --cached --name-only --no-renames -z --diff-filter="$1" HEAD; }
  git read-tree HEAD && git apply --cached --whitespace=nowarn "$patch" || exit 1
  changed D | xargs -0 rm -f --
  changed d | git checkout-index --force -z --stdin
)
git apply --whitespace=nowarn "$patch" || onto_base 2>/dev/null ||
  patch -p1 --batch --forward --fuzz=5 --no-backup-if-mismatch --reject-file=- <"$patch"
