# Unpacks a workspace and its snapshot from standard input. $workdir is empty where the sandbox
# has already been given a folder.
[ -z "$workdir" ] || { mkdir -p "$workdir" "$FAIRTRIAL_PRIVATE" && cd "$workdir"; }
tar -xof -
mv .fairtrial-start "$FAIRTRIAL_PRIVATE/start.git"
