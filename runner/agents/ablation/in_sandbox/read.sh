# Prints the start of each file at or under $path, each followed by a NUL.
case $path in /*) ;; *) path=./$path ;; esac
find -L "$path" -type f 2>/dev/null | head -100 | while IFS= read -r file; do
    head -c 32768 "$file" | tr -d '\0'
    printf '\0'
done
