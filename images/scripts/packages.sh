# The packages that a recipe's instances share.
. ./installer.sh
eval "set -- $packages"
python -m pip install "$@"
