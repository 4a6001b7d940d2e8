# Runs a suite's `seed` or `observe` with its scripts in a folder that lasts only as long.
FAIRTRIAL_WORLD=$(mktemp -d "${FAIRTRIAL_SCRATCH:-/tmp}/world.XXXXXX") || exit
export FAIRTRIAL_WORLD
trap 'rm -rf "$FAIRTRIAL_WORLD"' EXIT

# put FOLDER PATH TEXT
put() { mkdir -p "$FAIRTRIAL_WORLD/$1" && printf %s "$3" >"$FAIRTRIAL_WORLD/$2"; }

# feed JSON COMMAND. A warning would spoil the JSON printed, so errors show only on failure.
feed() {
    put . .state "$1"
    bash -c "$2" <"$FAIRTRIAL_WORLD/.state" 2>"$FAIRTRIAL_WORLD/.errors" && return
    cat "$FAIRTRIAL_WORLD/.errors"
    return 1
}
