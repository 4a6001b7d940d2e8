# Makes ./.git anew from $commit of the repository at $source and $history generations of its
# ancestors. Only ancestry decides what is kept, so nothing later can survive under any name.
sealed=$PWD/.git-sealed
git init --quiet --bare --template= "$sealed"
# Packing borrowed objects spares the hashing of each, which is most of the time of a fetch.
common=$(cd "$source" && cd "$(git --git-dir=. rev-parse --git-common-dir)" && pwd)
echo "$common/objects" >"$sealed/objects/info/alternates"
[ ! -f "$common/shallow" ] || cp "$common/shallow" "$sealed/shallow"
git --git-dir="$sealed" rev-list --parents --topo-order "$commit" -- >"$sealed/ancestors"
touch "$sealed/shallow"
# The commits whose parents are left out. Children come first, so each depth is final when it is met.
awk -v history="$history" '
  FILENAME == ARGV[1] { cut[$1]; next }
  FNR == 1 { depth[$1] = 1 }
  !($1 in depth) { next }
  ($1 in cut) || (depth[$1] == history && NF > 1) { print $1; next }
  {
    for (n = 2; n <= NF; n++)
      if (!($n in depth) || depth[$n] > depth[$1] + 1) depth[$n] = depth[$1] + 1
  }' "$sealed/shallow" "$sealed/ancestors" >"$sealed/cut"
mv "$sealed/cut" "$sealed/shallow"
[ -s "$sealed/shallow" ] || rm "$sealed/shallow"
echo "$commit" | git --git-dir="$sealed" pack-objects -q --revs --delta-base-offset \
  "$sealed/objects/pack/pack" >/dev/null
rm "$sealed/objects/info/alternates" "$sealed/ancestors"
git --git-dir="$sealed" update-ref refs/heads/main "$commit"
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

rm -rf .git
mv "$sealed" .git
. ./configure.sh
