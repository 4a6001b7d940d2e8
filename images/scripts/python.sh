# A conda-forge environment at $prefix. Later pips and setuptools cannot install old projects.
/opt/fairtrial/tools/bin/python "$BUILD/conda_create.py" "$prefix" "python=$python" \
  'pip<25.1' 'setuptools<71' wheel
"$prefix/bin/python" -m compileall -q -x '/(tests?|idlelib|lib2to3)/' "$prefix/lib" >/dev/null || true
mkdir -p "$FAIRTRIAL_PRIVATE"
echo "export PATH=$prefix/bin:\$PATH LANG=C.UTF-8" >"$FAIRTRIAL_PRIVATE/env.sh"
