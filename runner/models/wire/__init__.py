"""Reads the three APIs that pass the proxy as plain JSON: replies, usage and tool results.

The built-in agent's replies go through the same readers, so both are counted and blamed alike.
"""

from fairtrial.runner.models.wire.chat import ChatFormat
from fairtrial.runner.models.wire.format import WireFormat
from fairtrial.runner.models.wire.messages import MessagesFormat
from fairtrial.runner.models.wire.responses import ResponsesFormat

CHAT, RESPONSES, MESSAGES = ChatFormat(), ResponsesFormat(), MessagesFormat()
FORMATS: dict[str, WireFormat] = {"chat": CHAT, "responses": RESPONSES, "messages": MESSAGES}
