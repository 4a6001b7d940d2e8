"""A small outside agent for tests: sends the requests in $REQUESTS, and prints each answer."""

import http.client
import json
import os
import sys
from urllib.parse import urlsplit

address = urlsplit(os.environ["OPENAI_BASE_URL"]).netloc
connection = http.client.HTTPConnection(address, timeout=float(os.environ.get("PATIENCE", 30)))
headers = {"authorization": "Bearer " + os.environ["OPENAI_API_KEY"], "x-smuggled": "yes"}
for path, body in json.loads(os.environ["REQUESTS"]):
    try:
        connection.request("POST", path, json.dumps(body), headers)
        response = connection.getresponse()
        first = response.read1()
        open(os.environ["FAIRTRIAL_SCRATCH"] + "/first-bytes", "wb").write(first)  # noqa: PTH123, SIM115
        answer = [response.status, (first + response.read()).decode()]
    except (OSError, http.client.HTTPException) as error:
        answer = [None, repr(error)]
        connection.close()
    sys.stdout.write(json.dumps(answer) + "\n")
    sys.stdout.flush()
