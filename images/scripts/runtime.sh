# An outside agent's software, all of it under $prefix.
/opt/fairtrial/tools/bin/python "$BUILD/conda_create.py" "$prefix" "python=$python" pip $conda
export PREFIX=$prefix PATH=$prefix/bin:$PATH:/opt/fairtrial/tools/bin
cd "$prefix"
if [ -n "${source-}" ]; then
    export SOURCE=$prefix/source
    mkdir "$SOURCE" && cd "$SOURCE"
    tar -xof "$BUILD/workspace.tar"
fi
bash -ec "$install"
chmod -R a+rX "$prefix"
