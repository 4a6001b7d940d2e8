# Gives each crate root one more test, which must fail.
[ -z "$canary" ] || git ls-files -z Cargo.toml '*/Cargo.toml' | while IFS= read -r -d '' manifest; do
  for root in "${manifest%Cargo.toml}"{src/lib.rs,src/main.rs,lib.rs,tests/*.rs,tests/*/main.rs}; do
    # A manifest below a folder of tests belongs to a fixture, whose text a test may compare.
    [[ /$manifest != */tests/* && -f $root && ! -L $root ]] || continue
    printf '\n#[test]\nfn %s() {\n    panic!()\n}\n' "$canary" >>"$root"
  done
done

# The test harness prints JSON only where unstable options are on. Cargo starts each program
# through this script, so that they are on for the harness and never for the compiler.
runner=CARGO_TARGET_$(rustc -vV | sed -n 's/^host: //p' | tr 'a-z.-' 'A-Z__')_RUNNER
cat >"$FAIRTRIAL_SCRATCH/harness.sh" <<END
unset $runner
[[ \$1 != *rustdoctest* ]] || exec "\$@"
program=\${1##*/}
printf '\n{"type": "program", "name": "%s/%s"}\n' "\$CARGO_PKG_NAME" "\${program%-*}"
RUSTC_BOOTSTRAP=1 exec "\$1" -Z unstable-options --format json "\${@:2}"
END
export "$runner=bash $FAIRTRIAL_SCRATCH/harness.sh"
