# git on the snapshot of the starting tree, untouched by the workspace's .git or anyone's settings.
start=$FAIRTRIAL_PRIVATE/start.git
read -r tree <"$start/tree" || exit 1
start_git() {
  HOME=/nonexistent XDG_CONFIG_HOME= GIT_CONFIG_NOSYSTEM=1 GIT_LITERAL_PATHSPECS=1 \
    git --git-dir="$start" --work-tree="$PWD" "$@"
}
