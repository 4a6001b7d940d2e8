"""Requests for outside_client.py to send."""

CHAT, RESPONSES, MESSAGES = "/v1/chat/completions", "/v1/responses", "/v1/messages?beta=true"
HELLO = {"model": "other", "messages": [{"role": "user", "content": "Hello"}], "input": "Hello"}
STREAMED = HELLO | {"stream": True}
