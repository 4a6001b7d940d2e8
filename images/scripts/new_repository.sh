# Makes the files in this folder a repository, as agents expect their workspace to be.
git init --quiet --template=
git symbolic-ref HEAD refs/heads/main
. ./configure.sh
git add --all --force
GIT_AUTHOR_DATE='946684800 +0000' GIT_COMMITTER_DATE='946684800 +0000' \
  git -c gc.auto=0 -c maintenance.auto=false commit --quiet --allow-empty --message='Start'
git repack -a -d -q -n
