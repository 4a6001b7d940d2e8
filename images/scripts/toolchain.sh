# A compiler for installs that need one, and the tools that fetch Pythons and packages.
. ./apt.sh
command -v gcc >/dev/null || apt_install g++ make libc6-dev pkg-config python3-venv
python3 -m venv /opt/fairtrial/tools
/opt/fairtrial/tools/bin/pip install --quiet uv py-rattler
