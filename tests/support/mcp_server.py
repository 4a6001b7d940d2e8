"""A small MCP server on standard I/O, with one tool."""

import json
import sys

TOOL = {"name": "lookup", "description": "Look a thing up.", "inputSchema": {"type": "object"}}

for line in sys.stdin:
    request = json.loads(line)
    if "id" not in request:
        continue
    results = {
        "initialize": {
            "protocolVersion": request.get("params", {}).get("protocolVersion"),
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "notes", "version": "1"},
        },
        "tools/list": {"tools": [TOOL]},
        "tools/call": {"content": [{"type": "text", "text": "the answer is 42"}]},
    }
    answer = {"error": {"code": -32601, "message": "no such method"}}
    if request["method"] in results:
        answer = {"result": results[request["method"]]}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"]} | answer), flush=True)
