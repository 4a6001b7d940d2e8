# Runs "$@" as the agent, with standard input as its task. Then prints the first $most bytes
# of its closing message, if it wrote one, between two of $separator: in one write if it is short,
# since what the agent left running may still be printing.
export FAIRTRIAL_TASK_FILE=$FAIRTRIAL_SCRATCH/task.md
export FAIRTRIAL_OUTPUT_FILE=$FAIRTRIAL_SCRATCH/closing-message.md
cat >"$FAIRTRIAL_TASK_FILE"
: >"$FAIRTRIAL_OUTPUT_FILE"
echo "$BASHPID" >"$FAIRTRIAL_SCRATCH/agent-group"
# Last, so that `python` and `pip` stay the task's own.
[ -z "$FAIRTRIAL_RUNTIME" ] || PATH=$PATH:$FAIRTRIAL_RUNTIME/bin
"$@" </dev/null
status=$?
if [ -f "$FAIRTRIAL_OUTPUT_FILE" ] && [ -s "$FAIRTRIAL_OUTPUT_FILE" ]; then
    printf %s "$separator$(head -c "$most" "$FAIRTRIAL_OUTPUT_FILE")$separator"
fi
exit "$status"
