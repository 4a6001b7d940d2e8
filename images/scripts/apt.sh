apt_install() {
  apt-get update -qq
  apt-get install -y -qq --no-install-recommends "$@"
  rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb
}

ensure_git() {
  command -v git >/dev/null || apt_install git patch
  git config --global --add safe.directory '*'
}
