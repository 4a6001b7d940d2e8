# Readies a container, whose task has a Python of its own, for an agent.
[ -f "$FAIRTRIAL_PRIVATE/env.sh" ] || exit 0
# Many agents run each command in a login shell, whose profile would reset PATH.
echo ". $FAIRTRIAL_PRIVATE/env.sh" >/etc/profile.d/task.sh

# The system's Python, conda's and pip bring later releases of some projects, fix included.
[ -d /opt/fairtrial/python ] || [ -d /opt/miniconda3/envs/testbed ] || exit 0
shopt -s nullglob
sites=(/usr/lib/python3/dist-packages /opt/{fairtrial/tools,miniconda3}/lib/python3*/site-packages)
sites+=(/opt/{fairtrial/*,miniconda3{,/envs/*}}/lib/python[23]*/site-packages/pip/_vendor)
for package in {.,src,lib}/*/__init__.py; do
  package=${package%/*}
  for site in "${sites[@]}"; do
    [ ! -d "$site/${package##*/}" ] || rm -rf "${site:?}/${package##*/}"
  done
done
