# Runs the commands in "$@" at once, then prints each one's output, $separator and exit status.
folder=$(mktemp -d "$FAIRTRIAL_SCRATCH/together.XXXXXX") || exit
jobs=()
for command in "$@"; do
    (eval "$command") >"$folder/${#jobs[@]}" 2>&1 &
    jobs+=($!)
done
for index in "${!jobs[@]}"; do
    wait "${jobs[index]}"
    status=$?
    cat "$folder/$index"
    printf '%s%d\n' "$separator" "$status"
done
rm -rf "$folder"
