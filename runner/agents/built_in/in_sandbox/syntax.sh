# Fails if the file "$1" does not parse. A kind of file with no checker here passes.
try() { ! command -v "$1" >/dev/null || "$@"; }
python=$(command -v python3 || echo python)
case $1 in -*) set -- "./$1" ;; esac
case $1 in
    *.py) try "$python" -c 'import ast, sys; ast.parse(open(sys.argv[1], "rb").read(), sys.argv[1])' "$1" ;;
    *.json) try "$python" -m json.tool "$1" >/dev/null ;;
    *.sh | *.bash) bash -n "$1" ;;
    *.js | *.mjs | *.cjs) try node --check "$1" ;;
    *.rb) try ruby -c "$1" ;;
    *.php) try php -l "$1" ;;
    *.go) try gofmt -e "$1" >/dev/null ;;
esac
