# Installs what a project depends on, among its dependency files alone.
mkdir -p /testbed
cd /testbed
find . -mindepth 1 -delete
tar -xof "$BUILD/workspace.tar"
. ./installer.sh
bash -ec "$dependencies"
