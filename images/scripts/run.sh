# Runs one layer's step. The build folder holds the host's credentials, so it goes before the
# layer is saved, and with it whatever a cache could have kept of them.
export BUILD=/opt/fairtrial/build FAIRTRIAL_PRIVATE=/opt/fairtrial/private
export DEBIAN_FRONTEND=noninteractive LANG=${LANG:-C.UTF-8}
export PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore
export UV_NO_CACHE=1 UV_SYSTEM_PYTHON=1 UV_COMPILE_BYTECODE=1 UV_PYTHON_DOWNLOADS=never
PIP_LOG=$BUILD/pip.log bash -e "$BUILD/step.sh" </dev/null 2>&1
status=$?
# When its index is down, pip prints only that it found no version. The cause is in its log.
[ $status = 0 ] || grep -s 'Could not fetch URL' "$BUILD/pip.log" | tail -n 3
rm -rf "$BUILD"
exit $status
