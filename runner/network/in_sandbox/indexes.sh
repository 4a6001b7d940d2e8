# Prints the addresses that this image's package managers fetch from, and after a line of dashes,
# the names under which the workspace's project is published. $python is the tunnel's own.
"$python" -Ic 'from pip._internal.models.index import PyPI as p; print(p.url, "//" + p.file_storage_domain)'
grep -rhE '^ *(deb |URIs:|http)' /etc/apt/sources.list{,.d} /etc/apk/repositories
printf '%s\n' "$PIP_INDEX_URL" "$PIP_EXTRA_INDEX_URL" "$UV_DEFAULT_INDEX"
grep -h index-url /etc/pip.conf ~/.pip/pip.conf ~/.config/pip/pip.conf
npm config get registry
go env GOPROXY
go env GOSUMDB | sed 's#^#//#'
gem sources
conda config --show channel_alias default_channels
echo ---
grep -hm1 -E '^\s*"?name"? *[=:]' pyproject.toml setup.cfg setup.py package.json Cargo.toml
exit 0
