# Compilers and build tools from conda-forge, at $prefix. Their caches go under $caches, where
# every kind of image keeps them, and where they are no part of the workspace.
eval "set -- $tools"
/opt/fairtrial/tools/bin/python "$BUILD/conda_create.py" "$prefix" "$@"
rm -rf "$prefix/share/doc"
mkdir -p "$FAIRTRIAL_PRIVATE" "$caches"
# A Python that came with the tools must not hide the task's own.
cat >>"$FAIRTRIAL_PRIVATE/env.sh" <<END
export PATH=${python:+$python/bin:}$prefix/bin:\$PATH LANG=C.UTF-8
export GOPATH=$caches/go GOCACHE=$caches/go-build GOTOOLCHAIN=local GOFLAGS=-modcacherw
export CARGO_HOME=$caches/cargo CARGO_TARGET_DIR=$caches/cargo-target
export GRADLE_USER_HOME=$caches/gradle MAVEN_OPTS=-Dmaven.repo.local=$caches/maven
export npm_config_cache=$caches/npm
END
[ ! -d "$prefix/lib/jvm" ] || echo "export JAVA_HOME=$prefix/lib/jvm" >>"$FAIRTRIAL_PRIVATE/env.sh"
