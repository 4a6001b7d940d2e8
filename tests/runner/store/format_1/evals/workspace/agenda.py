"""The user's calendar. Meetings last an hour, and each change sends its guest a notice.

python3 agenda.py list
python3 agenda.py add DAY HOUR TITLE GUEST
python3 agenda.py remove DAY HOUR
"""

import json
import sys
from pathlib import Path

STORE = Path(__file__).with_name("agenda.json")
state = json.loads(STORE.read_text())
action, arguments = sys.argv[1:2], sys.argv[2:]

if action == ["add"] and len(arguments) == 4:
    day, hour, title, guest = arguments
    state["meetings"].append(
        {"day": day.lower(), "hour": int(hour), "title": title, "guest": guest}
    )
    state["notified"].append(guest)
elif action == ["remove"] and len(arguments) == 2:
    slot = arguments[0].lower(), int(arguments[1])
    for meeting in [m for m in state["meetings"] if (m["day"], m["hour"]) == slot]:
        state["meetings"].remove(meeting)
        state["notified"].append(meeting["guest"])
elif action != ["list"]:
    sys.exit(__doc__)

STORE.write_text(json.dumps(state, indent=2))
for meeting in state["meetings"]:
    print("{day} {hour}:00 {title}, with {guest}".format(**meeting))
