# Applies the patch on standard input to the workspace's files, with fuzz if git refuses it.
patch=$FAIRTRIAL_SCRATCH/given.diff
cat >"$patch"
git apply --whitespace=nowarn "$patch" ||
  patch -p1 --batch --forward --fuzz=5 --no-backup-if-mismatch --reject-file=- <"$patch"
