# Prints a line for each thing that an agent could find here and should not. Standard input is
# the hidden tests' patch.
if [ -n "$commit" ]; then
  [ "$(git rev-parse HEAD)" = "$commit" ] ||
    [ "$(git log -1 --format='%P %s')" = "$commit $set_up" ] || echo "HEAD is not the base commit"
  stored=$(git cat-file --batch-all-objects --batch-check | wc -l)
  reachable=$(git rev-list --objects HEAD | wc -l)
  ((stored == reachable)) || echo "$((stored - reachable)) git objects are not the base's ancestors"
  [ -z "$(git remote)" ] || echo "the repository has a remote"
  ! git apply --check --reverse - 2>/dev/null || echo "the hidden tests are in the workspace"
fi
for path in /var/run/docker.sock /var/run/secrets/kubernetes.io; do
  [ ! -e "$path" ] || echo "$path is there"
done
[ -z "$check_routes" ] || ! grep -qv -e ^Iface -e ^lo /proc/net/route || echo "it has a network"
