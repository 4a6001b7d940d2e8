# Gives each package that has tests one more, which must fail. It waits for all serial tests.
[ -z "$canary" ] ||
  go list -e -f '{{if or .TestGoFiles .XTestGoFiles}}{{.Name}} {{.Dir}}{{end}}' ./... 2>/dev/null |
  while read -r package folder; do
    [ -z "$folder" ] || printf '%s\n' "package ${package%_test}_test" 'import "testing"' \
      "func Test_$canary(t *testing.T) { t.Parallel(); t.Fail() }" >"$folder/${canary}_test.go"
  done
