# Makes ./.git anew from $commit of the repository at $source and $history generations of its
# ancestors. Only ancestry decides what is kept, so nothing later can survive under any name.
sealed=$PWD/.git-sealed
git init --quiet --bare --template= "$sealed"
depth=--depth=$history
[ "$history" != 0 ] || depth=
git --git-dir="$sealed" -c fetch.unpackLimit=1 -c gc.auto=0 -c maintenance.auto=false \
  fetch --quiet --no-tags --update-shallow $depth \
  --upload-pack='git -c uploadpack.allowAnySHA1InWant=true upload-pack' \
  "$source" "$commit:refs/heads/main"
git --git-dir="$sealed" symbolic-ref HEAD refs/heads/main

# Tags keep their names and lose their messages. A tag whose commit is here is on an ancestor.
git --git-dir="$source" for-each-ref --format='%(objectname)^{} %(refname)' refs/tags |
  git --git-dir="$source" cat-file --batch-check='%(objectname) %(rest)' |
  git --git-dir="$sealed" cat-file --batch-check='%(objecttype) %(rest) %(objectname)' |
  sed -n 's/^commit /create /p' | git --git-dir="$sealed" update-ref --stdin
# setuptools_scm and its like need the nearest tag even when it lies beyond the history kept.
if nearest=$(git --git-dir="$source" describe --tags --abbrev=0 "$commit" 2>/dev/null) &&
  ! git --git-dir="$sealed" show-ref --quiet --verify "refs/tags/$nearest"; then
  oldest=$(git --git-dir="$sealed" rev-list --first-parent HEAD | tail -n 1)
  git --git-dir="$sealed" update-ref "refs/tags/$nearest" "$oldest"
fi

rm -rf "$sealed/FETCH_HEAD" .git
mv "$sealed" .git
. ./configure.sh
