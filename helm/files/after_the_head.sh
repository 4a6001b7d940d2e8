until (: <>"/dev/tcp/$HEAD/6379") 2>/dev/null; do sleep 1; done
if [ -n "${INPUT-}" ]; then
  [ -e "$INPUT/ready" ] || echo "Waiting for $INPUT/ready."
  until [ -e "$INPUT/ready" ]; do sleep 1; done
  cd "$INPUT"
fi
exec "$@"
