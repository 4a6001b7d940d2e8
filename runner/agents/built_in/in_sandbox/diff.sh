# Prints the uncommitted changes, new files included, and leaves git's own index alone.
index=$(git rev-parse --git-path index)
export GIT_INDEX_FILE=$FAIRTRIAL_SCRATCH/review-index
cp -p "$index" "$GIT_INDEX_FILE"
git add --intent-to-add -- . ':!*.pyc' && git diff HEAD
