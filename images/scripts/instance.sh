# Installs the workspace that came with the build, then records it as the starting point.
. ./apt.sh
ensure_git
mkdir -p /opt/fairtrial/workspace /testbed
find /testbed -mindepth 1 -delete
(shopt -s dotglob nullglob; cd /opt/fairtrial/workspace; set -- *; [ $# = 0 ] || mv -- "$@" /testbed)
rmdir /opt/fairtrial/workspace
cd /testbed
. ./installer.sh
bash -ec "$install"
if [ -n "$needs_pytest" ] && ! python -c 'import pytest' 2>/dev/null; then
  python -m pip install pytest
fi
# Every sandbox starts from this image, so without bytecode each would compile the project anew.
if command -v python >/dev/null; then
  git ls-files '*.py' | grep -vE '(^|/)(tests?|testing|docs?|examples?|benchmarks?)/' |
    python -m compileall -q -i - >/dev/null 2>&1 || true
fi
. ./snapshot.sh
