# Gives someone else's image the git that patches need.
. ./apt.sh
ensure_git
