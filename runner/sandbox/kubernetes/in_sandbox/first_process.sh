# A pod's first process, which reaps orphans. Arguments: its lifetime in seconds, and whether it
# is sealed. The held shell sends USR1 when its driver has gone.
trap 'exit 0' USR1
[ "$2" = no ] || printf '127.0.0.1 localhost sandbox\n' >/etc/hosts
# Waiting in a builtin leaves no child for a sweep to kill.
exec 3<> <(:)
while ((SECONDS < $1)); do read -r -t 1 -u 3; done
exit 0
