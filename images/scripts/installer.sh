# Enters the task's environment, with pip and uv seeing packages as they stood on $as_of.
mkdir -p "$FAIRTRIAL_PRIVATE"
printf %s "$exports" >>"$FAIRTRIAL_PRIVATE/env.sh"
. "$FAIRTRIAL_PRIVATE/env.sh"
export PATH=$PATH:/opt/fairtrial/tools/bin
if [ -n "$as_of" ]; then
  export UV_EXCLUDE_NEWER=${as_of}T23:59:59Z
  server=/opt/fairtrial/tools/bin/python
  [ -x "$server" ] || server=python3
  read -r address < <("$server" "$BUILD/dated_index.py" "$as_of" $$)
  export PIP_INDEX_URL=$address no_proxy=127.0.0.1,$no_proxy
fi
