# Installs the workspace that came with the build, then records it as the starting point.
. ./apt.sh
ensure_git
mkdir -p /testbed
cd /testbed
find . -mindepth 1 -delete
tar -xof "$BUILD/workspace.tar"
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
