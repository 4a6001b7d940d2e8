# Seals an image that someone else built, whose checkout is at $workdir.
. ./apt.sh
ensure_git
cd "$workdir"
mkdir -p "$FAIRTRIAL_PRIVATE"
: >"$FAIRTRIAL_PRIVATE/env.sh"
# The official images enter their conda environment from .bashrc, which costs each shell dearly.
for conda in /opt/miniconda3 /opt/conda; do
  if [ -d "$conda/envs/testbed" ]; then
    (
      set +e
      before=$(export -p)
      . "$conda/bin/activate" testbed >/dev/null 2>&1
      export PATH=$conda/envs/testbed/bin:$PATH
      export -p | grep -vxF "$before" >>"$FAIRTRIAL_PRIVATE/env.sh"
    )
    break
  fi
done
# What only an interactive shell is given, such as by nvm or rustup, is added and replaces nothing.
if [ ! -s "$FAIRTRIAL_PRIVATE/env.sh" ]; then
  HOME=${HOME:-/root} timeout 20 bash -ic 'env -0 >&3' 3>&1 >/dev/null 2>&1 </dev/null |
    while IFS='=' read -r -d '' name value; do
      case $name in
        PATH) [ "$value" = "$PATH" ] || printf 'export PATH=$PATH:%q\n' "$value" ;;
        _ | PS1 | LS_COLORS | HIST* | TERM | *[![:alnum:]_]*) ;;
        *) [ -n "${!name+set}" ] || printf 'export %s=%q\n' "$name" "$value" ;;
      esac
    done >>"$FAIRTRIAL_PRIVATE/env.sh"
fi
echo 'export LANG=${LANG:-C.UTF-8}' >>"$FAIRTRIAL_PRIVATE/env.sh"
# Every program that starts would otherwise read that locale from a dozen files.
[ -e /usr/lib/locale/locale-archive ] ||
  localedef --add-to-archive /usr/lib/locale/C.utf8 >/dev/null 2>&1 || true
printf %s "$exports" >>"$FAIRTRIAL_PRIVATE/env.sh"

commit=$(git rev-parse --verify "$commit^{commit}")
# The official images commit their set-up on top of the base; its files stay, its commit does not.
if [ "$(git rev-parse HEAD)" != "$commit" ] &&
  [ "$(git log -1 --format='%P %s')" != "$commit SWE-bench" ]; then
  git reset --quiet --hard "$commit"
fi
git ls-files --stage | sed -n 's/^160000 [^\t]*\t//p' | while IFS= read -r submodule; do
  rm -rf "$submodule/.git"
done
source=$(git rev-parse --absolute-git-dir)
modes=$(git diff-tree -r "$commit" HEAD | awk 'substr($1, 2) != $2 && $5 == "M"' | head -n 1)
. ./seal.sh
# Some images make every file executable, which is no change to the project.
[ -z "$modes" ] || git config core.fileMode false
git reset --quiet
. ./snapshot.sh
