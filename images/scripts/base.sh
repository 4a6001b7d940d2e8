# What every sandbox has. An image made by debootstrap takes its packages from this line too.
packages="ca-certificates git patch procps python3 python3-pytest python-is-python3"
. ./apt.sh
apt_install $packages
